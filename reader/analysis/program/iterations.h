// Lets the iterations of the main loop stand in for steps, in a recording that has none.
#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "reader/model/replay.h"

namespace vramshim {

// The same process, with a step's end before each iteration but the first. Null if it has steps of
// its own, or no loop. It takes one pass, and must not outlive the reading's source.
absl::StatusOr<std::unique_ptr<Source>> WithIterationsAsSteps(const Reading& reading);

}  // namespace vramshim
