#include <pwd.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <functional>
#include <optional>
#include <ostream>

#include "absl/strings/str_cat.h"
#include "reader/cli/page/browser.h"
#include "reader/cli/page/followed_job.h"
#include "reader/cli/stop_signals.h"
#include "reader/cli/verb.h"
#include "reader/output/json/common.h"
#include "reader/output/server/server.h"
#include "reader/output/style/unicode.h"

namespace vramshim {
namespace {

constexpr int kUsualPort = 7842;
constexpr int kSparePorts = 100;
constexpr uint64_t kHighestPort = 65535;

// On a shared machine someone else may have the usual port, and then the next free one will do.
absl::StatusOr<int> BindPort(page::Server& server, std::optional<uint64_t> asked) {
  const int first = static_cast<int>(asked.value_or(kUsualPort));
  for (int port = first;; ++port) {
    if (const std::optional<int> bound = server.Bind(port)) return *bound;
    if (!asked && errno == EADDRINUSE && port < first + kSparePorts) continue;
    return absl::UnavailableError(
        absl::StrCat("Port ", port, " cannot be used: ", std::strerror(errno),
                     ". Choose another with --port, or any free one with --port 0."));
  }
}

std::string TunnelCommand(int port) {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  const passwd* const user = getpwuid(getuid());
  const std::string login =
      absl::StrCat(user != nullptr ? user->pw_name : "", user != nullptr ? "@" : "", host.data());
  return absl::StrCat("ssh -N -L ", port, ":127.0.0.1:", port, " ", ShellQuote(login));
}

void Announce(Invocation& call, const std::string& job, const std::string& link, int port) {
  if (call.wants_json()) {
    JsonWriter& json = call.json();
    json.OneLine([&] {
      WriteDocument(json, [&] {
        json.Field("job", job);
        json.Field("url", link);
        json.Field("port", port);
        json.Field("ssh", TunnelCommand(port));
      });
    });
  } else {
    call.out() << "Job " << Printable(job) << " is at\n\n    " << link
               << "\n\nFrom another machine, first run this there:\n\n    "
               << Printable(TunnelCommand(port))
               << "\n\nThe link is the key, so keep it to yourself. Ctrl-C stops the server.\n";
  }
  call.out().flush();
}

absl::Status RunServe(Invocation& call) {
  const std::optional<uint64_t> asked = call.arguments().Number("--port");
  if (asked > kHighestPort) return Misuse("--port takes a number up to 65535.");
  if (call.arguments().Has("--output")) {
    return Misuse("serve writes no file. For a page to keep, use html -o FILE.");
  }
  const std::optional<std::string> token = page::MakeToken();
  if (!token) return absl::UnavailableError("The system gave no random numbers for a token.");
  page::FollowedJob job(call.arguments());
  page::Server server(*token, page::ServedPage(),
                      std::bind_front(&page::FollowedJob::Answer, &job));
  ABSL_ASSIGN_OR_RETURN(const int port, BindPort(server, asked));
  ABSL_RETURN_IF_ERROR(job.Start());

  // Blocked before any thread starts, so that they all leave these to this one.
  const sigset_t signals = StopSignals();
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  server.Start();
  const std::string link = absl::StrCat("http://127.0.0.1:", port, "/?token=", *token);
  std::optional<page::BrowserTab> tab;
  if (!call.arguments().Has("--no-browser")) tab.emplace(link);
  Announce(call, job.id(), link, port);
  int received = 0;
  sigwait(&signals, &received);
  tab.reset();
  // A second one need not wait for a reading to end.
  pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
  return absl::OkStatus();
}

}  // namespace

Verb ServeVerb() {
  return {.name = "serve",
          .summary = "Show that page from a local server, following a live job",
          .options = ReadingOptions({{"--port", Takes::kNumber, "N",
                                      "Listen here; 0 for any (default: 7842, or the next free)"},
                                     {"--no-browser", Takes::kNothing, "", "Only print the link"},
                                     page::kBaselineOption}),
          .run = RunServe,
          .details = "It listens on 127.0.0.1, and answers only requests with the link's token.",
          .format = [](const Arguments&) { return std::string(); }};
}

}  // namespace vramshim
