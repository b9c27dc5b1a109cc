// Where a verb's output goes.
#pragma once

#include <sys/stat.h>
#include <unistd.h>
#include <ext/stdio_filebuf.h>

#include <optional>
#include <ostream>
#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace vramshim {

// Standard output, until a file is opened. A file appears whole at Commit, or not at all. But a
// log, a descriptor, a pipe or a device is never replaced, and output is added at its end.
class Destination {
 public:
  Destination() = default;
  Destination(const Destination&) = delete;
  Destination& operator=(const Destination&) = delete;
  ~Destination();

  // `format` is as in file_names.h. With `streams`, the output is itself a log.
  absl::Status Open(const std::string& path, std::string_view format, bool streams = false);
  // Fails if the output would change that file.
  absl::Status Protect(const std::string& input) const;
  absl::Status Commit();

  std::ostream& stream();
  std::string_view format() const { return format_; }
  bool is_terminal() const { return isatty(descriptor_) != 0; }
  // Whether what is written here and to that descriptor ends up in one place.
  bool Shares(int descriptor) const;
  // How the file that was named begins, if output is added to it.
  const std::string& earlier_start() const { return earlier_start_; }

 private:
  absl::Status OpenDescriptor(int descriptor);
  absl::Status OpenExisting(const struct stat& status, bool streams);
  absl::Status OpenToAppend(int flags);
  absl::Status OpenToReplace(mode_t mode);
  absl::Status Adopt(int descriptor);
  absl::Status CheckContents();
  void KeepPrivate() const;
  absl::Status Refusal(std::string_view what) const;
  absl::Status Failure() const;

  std::string path_;
  std::string target_;  // With symbolic links followed.
  std::string format_;
  std::string unfinished_;
  std::string earlier_start_;
  bool made_target_ = false;
  int descriptor_ = STDOUT_FILENO;
  std::optional<__gnu_cxx::stdio_filebuf<char>> buffer_;  // It owns the descriptor.
  std::ostream file_{nullptr};
};

// Whether the descriptor is a terminal that takes escape sequences.
bool IsCapableTerminal(int descriptor);

}  // namespace vramshim
