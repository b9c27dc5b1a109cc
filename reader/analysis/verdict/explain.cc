#include "reader/analysis/verdict/explain.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "reader/analysis/verdict/compose.h"
#include "reader/analysis/verdict/decide.h"
#include "reader/analysis/verdict/setting.h"
#include "reader/analysis/verdict/variables.h"

namespace vramshim {

#define JOB_RULE(name) void name(const Explanation& explanation, std::vector<Finding>& findings);
#include "reader/analysis/verdict/rules.def"

std::optional<size_t> Explanation::ProcessOf(size_t row) const {
  const auto found =
      std::ranges::find(processes, comparison.rows[row].digest.info, &ProcessSummary::info);
  return found == processes.end() ? std::nullopt : std::optional<size_t>(found - processes.begin());
}

absl::StatusOr<Explanation> ExplainJob(JobQuestion question) {
  Explanation result{.job = question.job};
  std::vector<Digest> digests;
  for (const auto& [reading, sites] : question.processes) {
    ABSL_ASSIGN_OR_RETURN(result.processes.emplace_back(),
                          Summarize(reading, question.device, sites));
    if (!question.comparison) digests.push_back(result.processes.back().digest);
  }
  result.comparison = question.comparison
                          ? *std::move(question.comparison)
                          : Compare(std::move(question.job), question.members, std::move(digests));
  const Attempt& attempt = result.comparison.focused();
  result.ranks = attempt.ranks;
  if (attempt.first_failure) result.first_failure = result.ProcessOf(attempt.first_failure->row);

  Choices choices = Decide(result);
  if (question.tries_settings && !choices.quiet) {
    ABSL_ASSIGN_OR_RETURN(choices.setting, TrySettings(question.processes[choices.process].reading,
                                                       result.processes[choices.process]));
  }
  Compose(choices, result);
  NameVerdictsVariable(result);
#define JOB_RULE(name) name(result, result.findings);
#include "reader/analysis/verdict/rules.def"
  std::ranges::stable_sort(result.findings, std::greater(), [&](const Finding& finding) {
    return std::pair(finding.severity, finding.process == result.verdict.process);
  });
  return result;
}

absl::StatusOr<Verdict> ExplainProcess(const Reading& reading, std::optional<int> device,
                                       Sites& sites) {
  const ProcessInfo& info = reading.source.info();
  ABSL_ASSIGN_OR_RETURN(Explanation explanation, ExplainJob({.job = info.job,
                                                             .members = {&info},
                                                             .processes = {{reading, sites}},
                                                             .device = device,
                                                             .tries_settings = false}));
  return std::move(explanation.verdict);
}

}  // namespace vramshim
