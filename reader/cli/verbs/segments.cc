#include "reader/output/reports/segments.h"

#include "reader/cli/verb.h"

namespace vramshim {
namespace {

constexpr size_t kSegments = 30;

absl::Status RunSegments(Invocation& call) {
  ABSL_ASSIGN_OR_RETURN(Source * source, call.SelectProcess());
  const bool failed = source->info().ooms != 0 && !call.device();
  ABSL_ASSIGN_OR_RETURN(const Moment moment,
                        call.At({failed ? Moment::Kind::kOom : Moment::Kind::kPeak}));
  ABSL_ASSIGN_OR_RETURN(const StateAtMoment state,
                        FindState(call.Read(*source), moment, call.device()));
  const SegmentsReport report{source->info(), state, call.sites(), call.Limit(kSegments)};
  return call.Report([&](auto& out) { WriteSegments(report, out); });
}

}  // namespace

Verb SegmentsVerb() {
  return {.name = "segments",
          .summary = "The allocator's segments at a moment: holes, and what pins them",
          .options = ReadingOptions({kAtOption, kLimitOption}),
          .run = RunSegments,
          .details = "The default moment is the last OOM, or without one the peak."};
}

}  // namespace vramshim
