// What the formats of `export` share.
#pragma once

#include "absl/functional/function_ref.h"
#include "reader/analysis/timeline.h"
#include "reader/cli/verb.h"

namespace vramshim {

inline constexpr Option kCategoriesOption = {"--categories", Takes::kNothing, "",
                                             "Add what the memory is for, which takes longer"};
inline constexpr Option kBucketsOption = {"--buckets", Takes::kNumber, "N",
                                          "Cut each process's time into at most this many parts"};

// From --from, --to, --buckets and --device.
absl::StatusOr<TimelineRequest> MakeTimelineRequest(Invocation& call, size_t default_buckets);

// Fails for a source that polled totals, which leaves nothing for a format made of allocations.
absl::Status RequireAllocations(const ProcessInfo& info);

// An exported file has no Record lines, so these go to standard error.
void NoteCaveats(Invocation& call, const Coverage& coverage);

// Calls `write` for each process, with its place among them, and notes one caveat of each kind.
absl::Status ExportEach(
    Invocation& call, const Selection& selection,
    absl::FunctionRef<absl::StatusOr<Coverage>(const Reading&, uint32_t place)> write);

}  // namespace vramshim
