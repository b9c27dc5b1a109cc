#include "reader/cli/doctor/children.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <tuple>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "reader/analysis/text/units.h"
#include "reader/cli/stop_signals.h"

namespace vramshim::doctor {
namespace {

// In memory. Unlike a pipe it never fills up, nor waits for a grandchild to close it.
class Capture {
 public:
  Capture() = default;
  Capture(const Capture&) = delete;
  Capture& operator=(const Capture&) = delete;
  ~Capture() { close(descriptor_); }

  void StandFor(int stream) const { dup2(descriptor_, stream); }

  std::string Read() const {
    constexpr off_t kMaxSize = 4 << 20;
    std::string text(std::clamp<off_t>(lseek(descriptor_, 0, SEEK_END), 0, kMaxSize), '\0');
    text.resize(std::max<ssize_t>(pread(descriptor_, text.data(), text.size(), 0), 0));
    return text;
  }

 private:
  int descriptor_ = memfd_create("doctor", MFD_CLOEXEC);
};

// The child stays unreaped, so that its number still names its group.
bool AwaitEnd(pid_t child, absl::Duration limit, absl::FunctionRef<bool()> gives_up) {
  const absl::Time deadline = absl::Now() + limit;
  while (true) {
    siginfo_t end = {};
    if (waitid(P_PID, child, &end, WEXITED | WNOHANG | WNOWAIT) != 0 || end.si_pid != 0)
      return true;
    if (gives_up() || absl::Now() > deadline) return false;
    absl::SleepFor(absl::Milliseconds(5));
  }
}

std::string LastWords(std::string_view errors) {
  constexpr size_t kMaxSize = 300;
  errors = absl::StripTrailingAsciiWhitespace(errors);
  return errors.empty() ? "" : absl::StrCat(": ", errors.substr(errors.rfind('\n') + 1, kMaxSize));
}

}  // namespace

Children::Children(int64_t limit_ns) : limit_ns_(limit_ns), held_(StopSignals()) {
  sigprocmask(SIG_BLOCK, &held_, &callers_mask_);
  std::signal(SIGCHLD, SIG_DFL);  // Were it ignored, there would be no status to collect.
}

Children::~Children() { sigprocmask(SIG_SETMASK, &callers_mask_, nullptr); }

bool Children::IsInterrupted() const {
  sigset_t pending;
  sigpending(&pending);
  sigandset(&pending, &pending, &held_);
  return sigisemptyset(&pending) == 0;
}

Outcome Children::Call(absl::FunctionRef<void()> body) const {
  if (IsInterrupted()) return {.failure = "was interrupted"};
  const Capture output;
  const Capture errors;
  const pid_t child = fork();
  if (child < 0) return {.failure = absl::StrCat("could not be started: ", std::strerror(errno))};
  if (child == 0) {
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    constexpr rlimit kNoCore = {};
    setrlimit(RLIMIT_CORE, &kNoCore);
    dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
    output.StandFor(STDOUT_FILENO);
    errors.StandFor(STDERR_FILENO);
    body();
    _exit(0);
  }
  setpgid(child, child);
  const bool ended = AwaitEnd(child, absl::Nanoseconds(limit_ns_), [&] { return IsInterrupted(); });
  kill(-child, SIGKILL);
  // A process that is stuck in the driver, or in a file system, may never die.
  AwaitEnd(child, absl::Seconds(2), [] { return false; });
  int status = 0;
  waitpid(child, &status, WNOHANG);

  Outcome outcome{.output = output.Read(), .errors = errors.Read()};
  if (!ended) {
    outcome.failure = absl::StrCat("did not finish in ", FormatDuration(limit_ns_));
  } else if (WIFSIGNALED(status)) {
    outcome.signal = WTERMSIG(status);
    outcome.failure = absl::StrCat("was killed by signal ", outcome.signal);
  } else if (WEXITSTATUS(status) != 0) {
    outcome.failure = absl::StrCat("ended with status ", WEXITSTATUS(status));
  }
  outcome.succeeded = outcome.failure.empty();
  if (!outcome.succeeded) outcome.failure += LastWords(outcome.errors);
  return outcome;
}

Outcome Children::Run(const std::vector<std::string>& words, const Variables& variables,
                      const std::string& folder) const {
  return Call([&] {
    sigprocmask(SIG_SETMASK, &callers_mask_, nullptr);
    for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), 1);
    std::vector<char*> arguments;
    for (const std::string& word : words) arguments.push_back(const_cast<char*>(word.c_str()));
    arguments.push_back(nullptr);
    if (chdir(folder.c_str()) == 0) execv(arguments[0], arguments.data());
    std::perror(arguments[0]);
    _exit(127);
  });
}

void Tell(std::string_view text) { std::ignore = write(STDOUT_FILENO, text.data(), text.size()); }

}  // namespace vramshim::doctor
