// Where a verb's output goes.
#pragma once

#include <fstream>
#include <string>

#include "absl/status/status.h"

namespace vramshim {

// Standard output, until a file is opened. A file appears whole at Commit, or not at all.
class Destination {
 public:
  Destination() = default;
  Destination(const Destination&) = delete;
  Destination& operator=(const Destination&) = delete;
  ~Destination();

  // With `streams`, and for a pipe or a device, output goes straight to `path`.
  absl::Status Open(const std::string& path, bool streams);
  // Fails if the output would replace that file.
  absl::Status Protect(const std::string& input) const;
  absl::Status Commit();

  std::ostream& stream();
  bool is_terminal() const;

 private:
  absl::Status Failure() const;

  std::string path_;
  std::string target_;  // With symbolic links followed.
  std::string unfinished_;
  std::ofstream file_;
  bool opens_on_use_ = false;
};

// Whether the descriptor is a terminal that takes escape sequences.
bool IsCapableTerminal(int descriptor);

}  // namespace vramshim
