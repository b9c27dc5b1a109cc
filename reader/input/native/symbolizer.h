// Names native frames from the binaries on this machine. Nothing is opened until a frame is asked
// for, and nothing comes from the network.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace vramshim::native {

struct Location {
  std::string function;  // Demangled, without its parameters. Empty if unknown.
  std::string file;      // Empty if unknown, and then the line is zero.
  uint32_t line = 0;
};

// Safe to share between threads.
class Symbolizer {
 public:
  // The one that all reports use, so that a library of many ranks is read once.
  static Symbolizer& Shared();

  Symbolizer();
  ~Symbolizer();

  // Another place to look for binaries and debug files. Call it before Find.
  absl::Status AddFolder(const std::string& folder);
  // From now on, Find opens nothing and finds nothing.
  void Disable();

  // Innermost first: each but the last was inlined into the next. Empty if no file with this
  // build ID knows the address. Lasts as long as the symbolizer.
  std::span<const Location> Find(std::string_view path, std::string_view build_id,
                                 uint64_t address);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace vramshim::native
