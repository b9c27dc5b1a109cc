// The options that choose among a process's events, and mean the same to every verb.
#pragma once

#include <vector>

#include "reader/analysis/moments/window.h"
#include "reader/analysis/views/history.h"
#include "reader/cli/invocation.h"

namespace vramshim {

inline constexpr Option kFromOption = {"--from", Takes::kText, "MOMENT",
                                       "Only what came after this moment, given as for --at"};
inline constexpr Option kToOption = {"--to", Takes::kText, "MOMENT",
                                     "Only what came up to this moment"};

absl::StatusOr<WindowEdges> ReadWindowEdges(const Arguments& arguments);

// Counted from that process's first event. An edge that is no time takes a pass to find.
absl::StatusOr<Interval<int64_t>> ReadWindow(Invocation& call, Source& source);

// One for each process, so that an edge which one lacks is refused before anything is written.
absl::StatusOr<std::vector<Interval<int64_t>>> ReadWindows(Invocation& call,
                                                           const Selection& selection);

// Nothing if --step was not given.
absl::StatusOr<std::optional<Interval<uint64_t>>> ReadStepRange(const Arguments& arguments);

// All of them, --at, --from and --to included, and then the verb's own.
std::vector<Option> HistoryFilterOptions(const std::vector<Option>& own = {});

// From whichever of them were given. Finding --at takes a pass over the events.
absl::StatusOr<HistoryFilter> MakeHistoryFilter(Invocation& call, Source& source);

}  // namespace vramshim
