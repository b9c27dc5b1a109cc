// Reads a recording as it grows.
#pragma once

#include <memory>

#include "absl/functional/function_ref.h"
#include "reader/input/event.h"
#include "reader/input/source.h"

namespace vramshim::vseg {

// Each poll reads the live files and the blocks sealed since the last one, and gives each event
// once. The first begins at the latest checkpoint, so its cost does not grow with the run either.
class Follower {
 public:
  struct Sink {
    // Events start afresh: at first, and after falling behind the trimming.
    absl::FunctionRef<void(bool from_checkpoint)> begin;
    absl::FunctionRef<void(const Event&)> take;
  };

  // Null for another tool's file.
  static std::unique_ptr<Follower> Open(const ProcessInfo& process, Symbols& symbols);
  virtual ~Follower() = default;

  // Returns the process as it now is.
  virtual ProcessInfo Poll(const Sink& sink) = 0;
};

}  // namespace vramshim::vseg
