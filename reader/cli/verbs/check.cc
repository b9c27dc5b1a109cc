#include "reader/output/reports/check.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "reader/analysis/steps/find_steps.h"
#include "reader/cli/selection/comparing.h"
#include "reader/cli/verb.h"

namespace vramshim {
namespace {

constexpr int kBrokenStatus = 2;

absl::StatusOr<Tolerance> ReadTolerance(const Arguments& arguments) {
  if (arguments.Has("--tolerance") && !arguments.Has("--baseline")) {
    return Misuse("--tolerance goes with --baseline.");
  }
  const std::string text = arguments.Text("--tolerance").value_or("5%");
  if (const std::optional<Tolerance> tolerance = ParseTolerance(text)) return *tolerance;
  return BadValue("--tolerance", "a share such as 5% or a size such as 64M", text);
}

// Any rank can break a budget, so none is skimmed as `explain` would in a large job.
absl::StatusOr<Explanation> ReadInFull(Invocation& call, const Selection& selection) {
  return call.ExplainJob(selection, /*reads_all=*/true);
}

absl::StatusOr<std::vector<StepTable>> ReadSteps(Invocation& call, const Selection& selection) {
  std::vector<StepTable> tables;
  for (const Reading& reading : call.ReadEach(selection.processes)) {
    absl::StatusOr<FoundSteps> found = FindSteps(reading, call.device());
    if (!found.ok() && !absl::IsNotFound(found.status())) return found.status();
    tables.push_back(found.ok() ? std::move(found->table) : StepTable{});
  }
  return tables;
}

absl::Status AddBaseline(Invocation& call, const Selection& selection, const Explanation& job,
                         Tolerance tolerance, CheckReport& report) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<Selection> jobs, SelectBaselineJobs(call));
  ABSL_ASSIGN_OR_RETURN(const Explanation baseline, ReadInFull(call, jobs[0]));
  report.budgets.push_back(CheckBaseline(job, baseline, tolerance));
  for (const std::string& sentence : FindReservations(baseline)) {
    report.notes.push_back("In the baseline: " + sentence);
  }
  if (report.budgets.back().result != BudgetResult::kBroken) return absl::OkStatus();
  const Moment peak{Moment::Kind::kPeak};
  ABSL_ASSIGN_OR_RETURN(DiffSide before, ReadFullest(call, jobs[0], peak, call.device()));
  ABSL_ASSIGN_OR_RETURN(DiffSide after, ReadFullest(call, selection, peak, call.device()));
  ABSL_ASSIGN_OR_RETURN(report.regression,
                        Compare(std::move(before), std::move(after), call.symbols(), call.sites()));
  return absl::OkStatus();
}

absl::Status RunCheck(Invocation& call) {
  const Arguments& arguments = call.arguments();
  ABSL_ASSIGN_OR_RETURN(const Tolerance tolerance, ReadTolerance(arguments));
  ABSL_ASSIGN_OR_RETURN(const Selection selection, call.SelectJob());
  ABSL_ASSIGN_OR_RETURN(const Explanation job, ReadInFull(call, selection));
  CheckReport report{.job = job.job, .notes = FindReservations(job)};
  Budget ooms = CheckOoms(job);
  if (arguments.Has("--allow-oom")) {
    ooms.limit.reset();
    ooms.text = absl::StrCat("Allowed. ", ooms.measured ? ooms.text : "");
    ooms.result = BudgetResult::kKept;
  }
  report.budgets.push_back(std::move(ooms));
  if (const auto limit = arguments.Size("--max-peak")) {
    report.budgets.push_back(CheckPeak(job, *limit));
  }
  if (const auto limit = arguments.Size("--max-growth")) {
    ABSL_ASSIGN_OR_RETURN(const std::vector<StepTable> steps, ReadSteps(call, selection));
    report.budgets.push_back(CheckGrowth(job, steps, *limit));
  }
  if (arguments.Has("--baseline")) {
    ABSL_RETURN_IF_ERROR(AddBaseline(call, selection, job, tolerance, report));
  }
  if (const auto ranks = CheckRanks(job);
      ranks && !arguments.Has("--rank") && !arguments.Has("--pid")) {
    report.budgets.push_back(*ranks);
  }
  const BudgetResult worst = WorstOf(report.budgets);
  if (worst != BudgetResult::kKept) {
    call.set_exit_status(worst == BudgetResult::kBroken ? kBrokenStatus : 1);
  }
  return call.Report([&](auto& out) { WriteCheck(report, out); });
}

}  // namespace

Verb CheckVerb() {
  return {"check",
          "Whether a job kept its budgets: a gate for CI",
          ReadingOptions({
              {"--max-peak", Takes::kSize, "SIZE", "The most that may be allocated on one GPU"},
              {"--max-growth", Takes::kSize, "SIZE", "The most that memory may grow in a step"},
              {"--baseline", Takes::kText, "PATH", "A recording whose peak must not be passed"},
              {"--tolerance", Takes::kText, "N%|SIZE", "By how much it may be (default: 5%)"},
              {"--allow-oom", Takes::kNothing, "", "Do not fail for running out of memory"},
          }),
          RunCheck,
          "[PATH...]",
          "The exit status is 2 if a budget is broken, and otherwise 1 if the input is bad\n"
          "or a budget could not be measured."};
}

}  // namespace vramshim
