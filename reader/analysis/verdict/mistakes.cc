#include "reader/analysis/verdict/mistakes.h"

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"

namespace vramshim {
namespace {

// What the verdict's summary gains. Empty for a finding that is no mistake.
std::string_view ClauseFor(const Finding& finding) {
  if (finding.kind == "held_by_exception") return " beside what an exception still holds";
  if (finding.kind == "gradients_in_evaluation") return " with gradients on in evaluation";
  // The optimizer's state would be needed from the second step on in any case.
  const bool is_needed = std::ranges::any_of(
      finding.evidence, [](const auto& figure) { return figure.first == "optimizer_bytes"; });
  return finding.kind == "resumed_state" && !is_needed ? " beside a loaded checkpoint" : "";
}

}  // namespace

const Finding* FindMistake(const ProcessSummary& process) {
  const std::optional<Verdict>& verdict = process.verdict;
  if (!verdict || (verdict->cause != "capacity" && verdict->cause != "spike")) return nullptr;
  const auto found = std::ranges::find_if(process.findings, [&](const Finding& finding) {
    // A verdict on an earlier failure, which was caught, is not about a retry.
    const bool is_of_retry = finding.kind == "held_by_exception" && verdict->oom == 0U;
    return !ClauseFor(finding).empty() && !is_of_retry && finding.bytes >= verdict->shortfall;
  });
  return found == process.findings.end() ? nullptr : &*found;
}

void LeadWithMistake(ProcessSummary& process) {
  const Finding* const mistake = FindMistake(process);
  if (mistake == nullptr) return;
  Verdict& verdict = *process.verdict;
  Finding& decisive = *std::ranges::find(process.findings, verdict.cause, &Finding::kind);
  verdict.advice = decisive.advice = mistake->advice;
  if (verdict.cause != "capacity") return;
  verdict.summary.insert(verdict.summary.size() - 1, ClauseFor(*mistake));
  verdict.site = decisive.site = mistake->site;
  verdict.text = decisive.text = mistake->text;
}

}  // namespace vramshim
