// What vramshim-run does once its command has ended.
#pragma once

#include <vector>

#include "launcher/options.h"
#include "launcher/roll.h"
#include "launcher/supervisor.h"
#include "launcher/testimony.h"

namespace vramshim::launch {

struct Outcome {
  int wait_status;
  const Testimony& testimony;
  const std::vector<RecordedJob>& jobs;
};

// Says that nothing was recorded, or prints the verdict and writes the bundles of a failure.
void Conclude(const Options& options, const Outcome& outcome, const Supervisor& supervisor);

}  // namespace vramshim::launch
