#include "reader/analysis/whatif/recommend.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "reader/analysis/advice/review.h"
#include "reader/analysis/units.h"
#include "reader/analysis/verdict/mistakes.h"

namespace vramshim::whatif {
namespace {

// Whether there was idle memory enough for the request.
bool SettingMightCure(const Verdict& verdict, const Failure& failure) {
  // It would only put a leak's failure off.
  if (verdict.cause == "leak" || verdict.cause == "oversized_request") return false;
  // Work of this size has never been finished, so the failed request is hardly its last.
  if (verdict.cause == "spike" || (verdict.cause == "capacity" && failure.mark.step < 2)) {
    return false;
  }
  const Usage& usage = failure.usage;
  const uint64_t idle = usage.free_cache();
  if (idle == 0 || verdict.shortfall > idle) return false;
  if (failure.limit && usage.allocated + failure.requested > *failure.limit) return false;
  return !failure.device_free || failure.requested <= idle + *failure.device_free;
}

std::string DescribeCure(const WhatIf& answer, const Scenario& best) {
  return absl::StrCat(
      "With ", best.conf.empty() ? "the allocator's default settings" : best.conf,
      answer.estimates.empty() ? ", a replay" : ", an approximate replay",
      " serves every recorded request, with ", FormatSize(best.outcome.spare.value_or(0)),
      " to spare. Replay cannot see past the failed request, so the job may go on to need more.");
}

std::string DescribeNoCure(const WhatIf& answer) {
  for (const Scenario& scenario : answer.scenarios) {
    if (scenario.outcome.fits() && !scenario.warnings.empty()) {
      return absl::StrCat("The only allocator setting that fits in a replay is risky. ",
                          scenario.warnings.front());
    }
  }
  const bool none_fits = std::ranges::none_of(
      answer.scenarios, [](const Scenario& scenario) { return scenario.outcome.fits(); });
  return answer.inapplicable || !none_fits
             ? ""
             : "In a replay, none of the usual allocator settings serves every request.";
}

}  // namespace

absl::Status RecommendSetting(const Reading& reading, Explanation& explanation) {
  Verdict& verdict = explanation.verdict;
  if (!verdict.oom || FindMistake(explanation.processes[verdict.process]) != nullptr ||
      !SettingMightCure(verdict,
                        explanation.processes[verdict.process].ooms[*verdict.oom].failure)) {
    return absl::OkStatus();
  }
  // As with any leak, a setting would only put the failure off.
  const auto is_drift = [&](const Finding& finding) {
    return finding.process == verdict.process && finding.kind == "outside_drift";
  };
  if (verdict.cause == "outside_allocator" && std::ranges::any_of(explanation.findings, is_drift)) {
    return absl::OkStatus();
  }
  const absl::StatusOr<WhatIf> answer = AskWhatIf(reading, {});
  if (!answer.ok()) return answer.status();

  std::string advice = verdict.advice;
  const auto& review = explanation.processes[verdict.process].review;
  const uint64_t yet_to_come = review ? review->yet_to_come : 0;
  if (answer->recommended && answer->ooms != 0 &&
      answer->scenarios[*answer->recommended].outcome.spare.value_or(yet_to_come) >= yet_to_come) {
    const Scenario& best = answer->scenarios[*answer->recommended];
    advice =
        absl::StrCat(DescribeCure(*answer, best), advice.empty() ? "" : " Otherwise: ", advice);
    verdict.command = answer->CommandFor(best);
  } else if (verdict.cause == "fragmentation") {
    absl::StrAppend(&advice, " ", DescribeNoCure(*answer));
  }
  absl::StripAsciiWhitespace(&advice);
  for (Finding& finding : explanation.findings) {
    if (finding.process == verdict.process && finding.kind == verdict.cause &&
        finding.advice == verdict.advice) {
      finding.advice = advice;
    }
  }
  verdict.advice = std::move(advice);
  return absl::OkStatus();
}

absl::StatusOr<WhatIf> AskInLightOfVerdict(const Reading& reading, const WhatIfQuestion& question,
                                           Sites& sites) {
  absl::StatusOr<WhatIf> answer = AskWhatIf(reading, question);
  const auto fits = [](const Scenario& scenario) { return scenario.outcome.fits(); };
  if (!answer.ok() || answer->ooms == 0 || std::ranges::none_of(answer->scenarios, fits)) {
    return answer;
  }
  absl::StatusOr<ProcessSummary> summary = Summarize(reading, question.device, sites);
  if (!summary.ok()) return summary.status();
  std::vector<ProcessSummary> summaries;
  summaries.push_back(*std::move(summary));
  const ProcessInfo& info = reading.source.info();
  const Verdict verdict = Explain(info.job, {&info}, std::move(summaries)).verdict;
  if (verdict.cause != "leak" || !verdict.oom) return answer;
  answer->failed_of_leak = true;
  answer->recommended.reset();
  answer->notes.insert(answer->notes.begin(),
                       absl::StrCat(verdict.summary, " `leaks` says what piles up."));
  return answer;
}

}  // namespace vramshim::whatif
