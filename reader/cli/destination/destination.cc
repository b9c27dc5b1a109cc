#include "reader/cli/destination/destination.h"

#include <fcntl.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <iostream>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "reader/cli/destination/file_names.h"
#include "reader/cli/destination/open_files.h"
#include "reader/input/bundle/unpack.h"
#include "reader/input/import/byte_reader.h"
#include "recorder/format.h"
#include "recorder/witness.h"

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

mode_t DefaultMode() {
  const mode_t mask = umask(0);
  umask(mask);
  return 0666 & ~mask;
}

// These hold nearly all that a recording does.
bool IsPrivate(std::string_view format) { return format == kPageFormat || format == kBundleFormat; }

// Only these still make sense after other text.
bool CanContinueLog(std::string_view format) { return format == kTextFormat || format == "jsonl"; }

}  // namespace

Destination::~Destination() {
  if (std::error_code error; made_target_ && file_.flush() && fs::is_empty(target_, error)) {
    unlink(target_.c_str());
  }
  if (unfinished_.empty()) return;
  remove_on_signal = nullptr;
  unlink(unfinished_.c_str());
}

absl::Status Destination::Open(const std::string& path, std::string_view format, bool streams) {
  format_ = format;
  if (path.empty()) return absl::InvalidArgumentError("-o needs a file name.");
  if (path == "-") return OpenDescriptor(STDOUT_FILENO);
  path_ = path;
  std::signal(SIGXFSZ, SIG_IGN);
  const LinkEnd end = FollowLinks(path);
  target_ = end.path;
  struct stat status{};
  const bool exists = stat(path.c_str(), &status) == 0;
  if (!exists && (errno != ENOENT || end.is_descriptor)) return Failure();
  if (S_ISREG(status.st_mode)) {
    ABSL_RETURN_IF_ERROR(CheckContents());
  }
  ABSL_RETURN_IF_ERROR(CheckNameFits(path, format));
  if (end.is_descriptor) {
    earlier_start_.clear();
    return end.own_descriptor ? OpenDescriptor(*end.own_descriptor) : OpenToAppend(0);
  }
  ABSL_RETURN_IF_ERROR(CheckNameFits(target_, format));
  if (exists) return S_ISREG(status.st_mode) ? OpenExisting(status, streams) : OpenToAppend(0);
  if (!streams) return OpenToReplace(DefaultMode());
  ABSL_RETURN_IF_ERROR(OpenToAppend(O_CREAT));
  made_target_ = true;
  return absl::OkStatus();
}

absl::Status Destination::CheckContents() {
  earlier_start_ = ReadHead(path_).value_or("");
  std::error_code error;
  const std::string name = fs::canonical(path_, error);
  const std::string_view magic(reinterpret_cast<const char*>(&format::kFileMagic),
                               sizeof(format::kFileMagic));
  if (name.ends_with(format::kSealedSuffix) || earlier_start_.starts_with(magic)) {
    return Refusal("a recording");
  }
  // Without its version.
  const std::string_view witness = witness::kFirstLine.substr(0, witness::kFirstLine.rfind(' '));
  if (name.ends_with(witness::kSuffix) || earlier_start_.starts_with(witness)) {
    return Refusal("the witness of how a job ended");
  }
  if (format_ != kBundleFormat && bundle::Recognises(earlier_start_)) {
    return Refusal("a bundle with a recording in it");
  }
  // Its symbols may be an input.
  return earlier_start_.starts_with("\177ELF") ? Refusal("a program or a library")
                                               : absl::OkStatus();
}

absl::Status Destination::OpenExisting(const struct stat& status, bool streams) {
  const std::optional<int> own = FindOwnDescriptor(status);
  const bool is_empty = status.st_size == 0;
  if (own || streams || IsNameOfLog(path_) || IsNameOfLog(target_)) {
    if (!is_empty && !streams && !CanContinueLog(format_)) return Refusal("a log");
    return own ? OpenDescriptor(*own) : OpenToAppend(0);
  }
  // Were it replaced, all that the other process goes on to write would be lost as well.
  if (const std::optional<pid_t> writer = FindWriter(target_)) {
    return is_empty ? OpenToAppend(0)
                    : Refusal(absl::StrCat("a file that process ", *writer, " is writing"));
  }
  if (access(target_.c_str(), W_OK) != 0) return Failure();
  earlier_start_.clear();
  return OpenToReplace(status.st_mode & 0777);
}

// To open its name anew would give a position of its own, and later output would overwrite ours.
absl::Status Destination::OpenDescriptor(int descriptor) {
  if (descriptor == STDOUT_FILENO && path_.empty()) {
    KeepPrivate();
    return absl::OkStatus();
  }
  if ((fcntl(descriptor, F_GETFL) & O_ACCMODE) == O_RDONLY) {
    errno = EBADF;
    return Failure();
  }
  lseek(descriptor, 0, SEEK_END);
  return Adopt(fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
}

absl::Status Destination::OpenToAppend(int flags) {
  return Adopt(open(target_.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY | flags, 0666));
}

absl::Status Destination::OpenToReplace(mode_t mode) {
  std::string unfinished = fs::path(target_).parent_path() / ".vramshim-XXXXXX";
  const int descriptor = mkostemp(unfinished.data(), O_CLOEXEC);
  if (descriptor < 0) return Failure();
  fchmod(descriptor, IsPrivate(format_) ? mode & S_IRWXU : mode);
  unfinished_ = std::move(unfinished);
  RemoveOnSignals(unfinished_.c_str());
  return Adopt(descriptor);
}

absl::Status Destination::Adopt(int descriptor) {
  constexpr size_t kBufferSize = size_t{64} << 10;
  if (descriptor < 0) return Failure();
  descriptor_ = descriptor;
  file_.rdbuf(&buffer_.emplace(descriptor, std::ios::out | std::ios::binary, kBufferSize));
  KeepPrivate();
  return buffer_->is_open() ? absl::OkStatus() : Failure();
}

// For a file that was made for this output, as by a shell's >. A job's log keeps its mode.
void Destination::KeepPrivate() const {
  struct stat status{};
  if (IsPrivate(format_) && fstat(descriptor_, &status) == 0 && S_ISREG(status.st_mode) &&
      status.st_size == 0 && !Shares(STDERR_FILENO)) {
    fchmod(descriptor_, status.st_mode & S_IRWXU);
  }
}

absl::Status Destination::Protect(const std::string& input) const {
  std::error_code error;
  if (target_.empty() || !fs::equivalent(target_, input, error)) return absl::OkStatus();
  return Refusal("an input");
}

absl::Status Destination::Commit() {
  if (!stream().flush()) return Failure();
  if (!buffer_) return absl::OkStatus();
  made_target_ = false;
  if (buffer_->close() == nullptr) return Failure();
  if (unfinished_.empty()) return absl::OkStatus();
  if (std::rename(unfinished_.c_str(), target_.c_str()) != 0) return Failure();
  remove_on_signal = nullptr;
  unfinished_.clear();
  return absl::OkStatus();
}

std::ostream& Destination::stream() { return buffer_ ? file_ : std::cout; }

bool Destination::Shares(int descriptor) const {
  struct stat status{};
  return fstat(descriptor_, &status) == 0 && IsOpenAs(descriptor, status);
}

absl::Status Destination::Refusal(std::string_view what) const {
  return absl::InvalidArgumentError(
      absl::StrCat(path_, " is ", what, ", which is never overwritten. Give -o another name."));
}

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
