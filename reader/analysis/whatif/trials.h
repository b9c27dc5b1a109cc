// Replays a process's requests under many setups at once.
#pragma once

#include <map>
#include <vector>

#include "absl/status/statusor.h"
#include "reader/analysis/whatif/trial.h"

namespace vramshim::whatif {

struct TrialResults {
  std::vector<Outcome> outcomes;      // For each setup, over all the devices.
  bool retries_forced_frees = false;  // So when those would else have completed is not known.
  Agreement agreement;                // Of the first setup, which is the recorded one.
};

absl::StatusOr<TrialResults> RunTrials(const Reading& reading,
                                       const std::map<int, Conditions>& devices,
                                       const std::vector<Setup>& setups);

}  // namespace vramshim::whatif
