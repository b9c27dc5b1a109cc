// --from and --to, which mean the same to every verb.
#pragma once

#include <vector>

#include "reader/analysis/moments/window.h"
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

}  // namespace vramshim
