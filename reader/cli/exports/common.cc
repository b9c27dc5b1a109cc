#include "reader/cli/exports/common.h"

#include <ostream>
#include <set>
#include <string>

#include "absl/strings/str_cat.h"
#include "reader/analysis/process/process.h"

namespace vramshim {

absl::StatusOr<TimelineRequest> MakeTimelineRequest(Invocation& call, size_t default_buckets) {
  constexpr Interval<uint64_t> kBuckets = {1, 1'000'000};
  TimelineRequest request{
      .max_buckets = call.arguments().Number("--buckets").value_or(default_buckets),
      .device = call.device()};
  if (!kBuckets.Contains(request.max_buckets)) {
    return absl::InvalidArgumentError(
        absl::StrCat("--buckets takes a number from 1 to ", FormatCount(kBuckets.highest), "."));
  }
  return request;
}

absl::Status RequireAllocations(const ProcessInfo& info) {
  if (!IsPolled(info)) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      info.path,
      " has totals only, and no allocations to draw. Try --format csv --table timeline."));
}

void NoteCaveats(Invocation& call, const Coverage& coverage) {
  for (const Caveat& caveat : coverage.caveats) call.Notice(caveat.text);
}

absl::Status ExportEach(
    Invocation& call, const Selection& selection,
    absl::FunctionRef<absl::StatusOr<Coverage>(const Reading&, uint32_t place)> write) {
  const size_t count = selection.processes.size();
  std::set<std::string> noted;
  for (uint32_t place = 0; place < count && call.out().good(); ++place) {
    Source& source = *selection.processes[place];
    ABSL_ASSIGN_OR_RETURN(const Coverage coverage, write(call.Read(source, place, count), place));
    if (count == 1) {
      NoteCaveats(call, coverage);
      continue;
    }
    for (const Caveat& caveat : coverage.caveats) {
      if (!noted.insert(caveat.kind).second) continue;
      call.Notice(absl::StrCat("First in ", ProcessName(source.info()), ": ", caveat.text));
    }
  }
  return absl::OkStatus();
}

}  // namespace vramshim
