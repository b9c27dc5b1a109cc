// Splits a job into attempts, which are its processes that ran together, and joins those into runs.
// A run is what the user started once: an attempt, and those that followed without being asked for.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "reader/input/source.h"

namespace vramshim {

// What is known of an attempt without reading its events.
struct AttemptOutline {
  std::vector<size_t> members;  // Indexes of its processes, ascending.
  size_t run = 0;               // From 0, in the order of the runs' last attempts.
  int64_t start_unix_ns = 0;
  bool ran_out = false;
  bool ended_badly = false;
};

// In the order in which they began. `members` are all of one job's processes.
std::vector<AttemptOutline> FindAttempts(const std::vector<const ProcessInfo*>& members);

// A sentence on the runs other than that of the attempt at `shown`: the latest failure among them,
// and the option that selects it. Empty if there is no other run.
std::string DescribeOtherRuns(const std::vector<AttemptOutline>& attempts, size_t shown);

}  // namespace vramshim
