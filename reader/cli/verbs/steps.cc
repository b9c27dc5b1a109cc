#include "reader/output/reports/steps.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "reader/analysis/process/process.h"
#include "reader/analysis/steps/find_steps.h"
#include "reader/analysis/text/units.h"
#include "reader/cli/selection/filters.h"
#include "reader/cli/verb.h"

namespace vramshim {
namespace {

constexpr size_t kRows = 12;

absl::StatusOr<std::span<const Step>> Within(std::span<const Step> steps, Interval<uint64_t> range,
                                             const ProcessInfo& info) {
  const auto begin = std::ranges::lower_bound(steps, range.lowest, {}, &Step::number);
  const auto end = std::ranges::upper_bound(steps, range.highest, {}, &Step::number);
  if (begin < end) return std::span(begin, end);
  return absl::NotFoundError(absl::StrCat(
      ProcessName(info), " has ",
      steps.empty() ? "no steps."
                    : absl::StrCat("only steps ", steps.front().number, " to ", steps.back().number,
                                   info.trimmed ? ": the earlier ones were trimmed." : ".")));
}

absl::Status RunSteps(Invocation& call) {
  ABSL_ASSIGN_OR_RETURN(const auto range, ReadStepRange(call.arguments()));
  ABSL_ASSIGN_OR_RETURN(Source * source, call.SelectProcess());
  if (!SeesGpus(source->info())) {
    return absl::FailedPreconditionError(
        absl::StrCat(source->info().path,
                     " has no figures for a GPU. For the times of its steps, use: export --format "
                     "csv --table steps"));
  }
  ABSL_ASSIGN_OR_RETURN(const FoundSteps found, FindSteps(call.Read(*source), call.device()));
  StepsReport report{source->info(), found.coverage, found.table, found.table.steps,
                     call.Limit(kRows)};
  if (range) {
    ABSL_ASSIGN_OR_RETURN(report.steps, Within(report.steps, *range, source->info()));
  }
  return call.Report([&](auto& out) { WriteSteps(report, out); });
}

}  // namespace

Verb StepsVerb() {
  return {"steps", "Memory and time for each step and phase of training",
          ReadingOptions(
              {{"--step", Takes::kText, "N[-M]", "Only these steps, from 1"},
               kLimitOption.WithHelp("Fit the text's steps into this many rows; 0 for one each")}),
          RunSteps};
}

}  // namespace vramshim
