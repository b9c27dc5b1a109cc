#include "reader/output/exports/torch_snapshot.h"

#include "reader/analysis/views/timeline_survey.h"
#include "reader/cli/exports/common.h"
#include "reader/cli/selection/filters.h"

namespace vramshim {
namespace {

absl::Status ExportTorchSnapshot(Invocation& call) {
  ABSL_ASSIGN_OR_RETURN(Source * source, call.SelectProcess());
  ABSL_RETURN_IF_ERROR(RequireAllocations(source->info()));
  ABSL_ASSIGN_OR_RETURN(const HistoryFilter filter, MakeHistoryFilter(call, *source));
  TimelineSurvey survey;
  if (call.arguments().Has(kCategoriesOption.name)) {
    ABSL_ASSIGN_OR_RETURN(survey, SurveyTimeline(call.Read(*source)));
  }
  ABSL_ASSIGN_OR_RETURN(const Coverage coverage,
                        WriteTorchSnapshot(call.Read(*source), filter, call.sites(), call.out(),
                                           survey.categories.get()));
  NoteCaveats(call, coverage);
  return absl::OkStatus();
}

}  // namespace

ExportFormat TorchSnapshotFormat() {
  return {.name = "torch-snapshot",
          .summary = "A pickle for PyTorch's memory_viz, up to --at",
          .options = {kAtOption, kFromOption, kToOption, kCategoriesOption},
          .run = ExportTorchSnapshot,
          .binary = true};
}

}  // namespace vramshim
