// Reads a process for its table of steps.
#pragma once

#include <optional>

#include "absl/status/statusor.h"
#include "reader/analysis/process/coverage.h"
#include "reader/analysis/steps/steps.h"
#include "reader/model/replay.h"

namespace vramshim {

struct FoundSteps {
  StepTable table;
  Coverage coverage;
};

// Where no step was recorded, the iterations of the main loop stand in, at the cost of a second
// pass. With no device, all GPUs together. NotFound means that the process did not use that one.
absl::StatusOr<FoundSteps> FindSteps(const Reading& reading, std::optional<int> device);

}  // namespace vramshim
