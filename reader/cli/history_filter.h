// The options that choose among a process's events.
#pragma once

#include <vector>

#include "reader/analysis/history.h"
#include "reader/cli/invocation.h"

namespace vramshim {

inline constexpr Option kFromOption = {"--from", Takes::kSeconds, "SECONDS",
                                       "Leave out the events before this time"};

// All of them, --at and --from included, and then the verb's own.
std::vector<Option> HistoryFilterOptions(const std::vector<Option>& own = {});

// From whichever of them were given. Finding --at takes a pass over the events.
absl::StatusOr<HistoryFilter> MakeHistoryFilter(Invocation& call, Source& source);

}  // namespace vramshim
