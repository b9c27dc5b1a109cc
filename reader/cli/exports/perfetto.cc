#include "reader/output/exports/perfetto.h"

#include <algorithm>

#include "reader/cli/exports/common.h"
#include "reader/cli/selection/filters.h"

namespace vramshim {
namespace {

// Shared among the processes, so that a browser can hold the trace of a large job.
constexpr size_t kBucketsInAll = 200'000;
constexpr size_t kFewestBuckets = 500;

absl::Status ExportPerfetto(Invocation& call) {
  ABSL_ASSIGN_OR_RETURN(const Selection selection, call.SelectJob());
  const size_t buckets = std::max(kBucketsInAll / selection.processes.size(), kFewestBuckets);
  ABSL_ASSIGN_OR_RETURN(TimelineRequest request, MakeTimelineRequest(call, buckets));
  ABSL_ASSIGN_OR_RETURN(const auto windows, ReadWindows(call, selection));
  return ExportEach(call, selection, [&](const Reading& reading, uint32_t place) {
    request.elapsed_ns = windows[place];
    return WritePerfettoProcess(reading, request, place, call.sites(), call.out());
  });
}

}  // namespace

ExportFormat PerfettoFormat() {
  return {.name = "perfetto",
          .summary = "Counters, steps, phases and OOMs of every rank",
          .options = {kFromOption, kToOption, kBucketsOption},
          .run = ExportPerfetto,
          .binary = true};
}

}  // namespace vramshim
