#include "reader/cli/destination.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <iostream>
#include <utility>

#include "absl/strings/str_cat.h"
#include "recorder/headers.h"

namespace vramshim {
namespace {

namespace fs = std::filesystem;

std::atomic<const char*> remove_on_signal = nullptr;

void RemoveAndDie(int signal) {
  if (const char* path = remove_on_signal) unlink(path);
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

void RemoveOnSignals(const char* path) {
  remove_on_signal = path;
  for (const int signal : {SIGHUP, SIGINT, SIGTERM}) {
    if (std::signal(signal, RemoveAndDie) == SIG_IGN) std::signal(signal, SIG_IGN);
  }
}

bool IsRecording(const std::string& path) {
  const recorder::File file(recorder::Path(path), O_RDONLY);
  format::FileHeader header;
  return file && (path.ends_with(format::kSealedSuffix) ||
                  recorder::ReadFileHeader(file, header) == recorder::HeaderState::kGood);
}

mode_t DefaultMode() {
  const mode_t mask = umask(0);
  umask(mask);
  return 0666 & ~mask;
}

}  // namespace

Destination::~Destination() {
  if (unfinished_.empty()) return;
  remove_on_signal = nullptr;
  unlink(unfinished_.c_str());
}

absl::Status Destination::Open(const std::string& path, bool streams) {
  if (path == "-" || path == "/dev/stdout") return absl::OkStatus();
  if (path.empty()) return absl::InvalidArgumentError("-o needs a file name.");
  path_ = path;
  std::signal(SIGXFSZ, SIG_IGN);
  struct stat status{};
  const bool exists = stat(path.c_str(), &status) == 0;
  if (exists && !S_ISREG(status.st_mode)) {
    file_.open(path, std::ios::binary);
    return file_ ? absl::OkStatus() : Failure();
  }
  std::error_code error;
  target_ = exists ? fs::canonical(path, error).string() : path;
  if (IsRecording(target_)) {
    return absl::InvalidArgumentError(
        absl::StrCat(path, " is a recording, which is never overwritten. Give -o another name."));
  }
  if (exists && access(path.c_str(), W_OK) != 0) return Failure();

  std::string unfinished = fs::path(target_).parent_path() / ".vramshim-XXXXXX";
  const int descriptor = mkstemp(unfinished.data());
  if (descriptor < 0) return Failure();
  fchmod(descriptor, exists ? status.st_mode & 0777 : DefaultMode());
  close(descriptor);
  if (streams) {
    // By the time of its first use, the inputs are known.
    opens_on_use_ = true;
    unlink(unfinished.c_str());
    return absl::OkStatus();
  }
  unfinished_ = std::move(unfinished);
  RemoveOnSignals(unfinished_.c_str());
  file_.open(unfinished_, std::ios::binary);
  return file_ ? absl::OkStatus() : Failure();
}

absl::Status Destination::Protect(const std::string& input) const {
  std::error_code error;
  if (target_.empty() || !fs::equivalent(target_, input, error)) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat(path_, " is an input, which is never overwritten. Give -o another name."));
}

absl::Status Destination::Commit() {
  if (!stream().flush()) return Failure();
  if (path_.empty()) return absl::OkStatus();
  file_.close();
  if (!file_) return Failure();
  if (unfinished_.empty()) return absl::OkStatus();
  if (std::rename(unfinished_.c_str(), target_.c_str()) != 0) return Failure();
  remove_on_signal = nullptr;
  unfinished_.clear();
  return absl::OkStatus();
}

std::ostream& Destination::stream() {
  if (std::exchange(opens_on_use_, false)) file_.open(target_, std::ios::binary);
  return path_.empty() ? std::cout : file_;
}

bool Destination::is_terminal() const { return path_.empty() && isatty(STDOUT_FILENO) != 0; }

absl::Status Destination::Failure() const {
  return absl::UnavailableError(absl::StrCat(path_.empty() ? "The output" : path_,
                                             " cannot be written: ", std::strerror(errno),
                                             ". Choose another place with -o."));
}

bool IsCapableTerminal(int descriptor) {
  const char* kind = std::getenv("TERM");
  return isatty(descriptor) != 0 && (kind == nullptr || std::strcmp(kind, "dumb") != 0);
}

}  // namespace vramshim
