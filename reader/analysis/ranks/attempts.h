// Splits a job into attempts, which are its processes that ran together, and joins those into runs.
// A run is what the user started once: an attempt, and those that followed without being asked for.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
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

struct JobAttempts {
  std::vector<AttemptOutline> all;                           // In the order in which they began.
  absl::flat_hash_map<const ProcessInfo*, size_t> index_of;  // Into `all`.
};

// `members` are all of one job's processes. They are first grouped by what the scheduler and the
// launcher say, and a group is cut where a rank appears again after its end. Groups of different
// hosts are then joined if they overlap in time or have each other's missing ranks.
//
// If torchrun restarts ranks 0-3 once, and the user later starts them anew under the same job's
// name, the twelve processes are three attempts. The first two are one run.
JobAttempts FindAttempts(const std::vector<const ProcessInfo*>& members);

// A sentence on the runs other than that of the attempt at `shown`: the latest failure among them,
// and the option that selects it. Empty if there is no other run.
std::string DescribeOtherRuns(const std::vector<AttemptOutline>& attempts, size_t shown);

}  // namespace vramshim
