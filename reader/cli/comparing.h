// Reads all the selected processes of a job, in parallel and through the cache.
#pragma once

#include "absl/status/statusor.h"
#include "reader/analysis/ranks/comparison.h"
#include "reader/cli/invocation.h"

namespace vramshim {

// Its rows are in the order of the selection's processes.
absl::StatusOr<RankComparison> CompareJob(Invocation& call, const Selection& selection);

}  // namespace vramshim
