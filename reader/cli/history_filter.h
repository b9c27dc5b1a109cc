// The options that choose among a process's events.
#pragma once

#include <vector>

#include "reader/analysis/views/history.h"
#include "reader/cli/invocation.h"

namespace vramshim {

// Nothing if --step was not given.
absl::StatusOr<std::optional<Interval<uint64_t>>> ReadStepRange(const Arguments& arguments);

// All of them, --at, --from and --to included, and then the verb's own.
std::vector<Option> HistoryFilterOptions(const std::vector<Option>& own = {});

// From whichever of them were given. Finding --at takes a pass over the events.
absl::StatusOr<HistoryFilter> MakeHistoryFilter(Invocation& call, Source& source);

}  // namespace vramshim
