// What a comparison of the ranks adds to `explain`. verdict/rules.def lists these.
#include <algorithm>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "reader/analysis/explain.h"
#include "reader/analysis/ranks/narrative.h"
#include "reader/analysis/units.h"

namespace vramshim {
namespace {

std::optional<size_t> ProcessOf(const Explanation& explanation, size_t row) {
  const std::vector<ProcessSummary>& all = explanation.processes;
  const auto found =
      std::ranges::find(all, explanation.comparison.rows[row].digest.info, &ProcessSummary::info);
  return found == all.end() ? std::nullopt : std::optional<size_t>(found - all.begin());
}

size_t RowOf(const Explanation& explanation, size_t process) {
  return explanation.comparison.RowOf(*explanation.processes[process].info);
}

std::optional<uint64_t> Figure(const Finding& finding, std::string_view name) {
  const auto found = std::ranges::find(finding.evidence, name, &Evidence::value_type::first);
  return found == finding.evidence.end() ? std::nullopt : found->second;
}

// Those of the job that were on the finding's GPU when its request failed, largest first.
std::vector<GpuUser> FindSiblings(const Explanation& explanation, const Finding& finding) {
  const RankComparison& job = explanation.comparison;
  const size_t own = RowOf(explanation, finding.process);
  const RankRow& row = job.rows[own];
  const std::vector<OomSummary>& ooms = explanation.processes[finding.process].ooms;
  const auto oom = std::ranges::find(ooms, Figure(finding, "oom_number"), &OomSummary::number);
  if (oom == ooms.end()) return {};
  const int64_t when = row.offset_ns + oom->failure.mark.time_ns;
  constexpr int64_t kSignOfLifeNs = 2'000'000'000;
  for (const SharedGpu& gpu : job.attempts[row.attempt].shared_gpus) {
    const auto is_own = [&](const GpuUser& user) {
      return user.row == own && row.digest.devices[user.device].index == finding.device;
    };
    if (std::ranges::none_of(gpu.users, is_own)) continue;
    std::vector<GpuUser> siblings = gpu.users;
    std::erase_if(siblings, [&](const GpuUser& user) {
      const RankRow& other = job.rows[user.row];
      const bool has_left = other.info().ending == Ending::kExited
                                ? other.end_ns() < when
                                : other.end_ns() + kSignOfLifeNs < when;
      return user.row == own || other.offset_ns > when || has_left;
    });
    std::ranges::stable_sort(siblings, std::greater(), &GpuUser::bytes);
    return siblings;
  }
  return {};
}

std::string AdviceAbout(const RankComparison& job, const GpuUser& sibling) {
  for (const Intruders& group : FindIntruders(job, job.attempts[job.rows[sibling.row].attempt])) {
    if (group.kind == sibling.intrusion) return group.advice;
  }
  return "Give each rank a GPU of its own, with torch.cuda.set_device(local_rank).";
}

void NameSiblingsIn(Finding& finding, Explanation& explanation) {
  const RankComparison& job = explanation.comparison;
  const std::vector<GpuUser> siblings = FindSiblings(explanation, finding);
  if (siblings.empty()) return;
  std::vector<size_t> rows;
  uint64_t bytes = 0;
  for (const GpuUser& sibling : siblings) {
    rows.push_back(sibling.row);
    bytes += sibling.bytes.value_or(0);
  }
  const std::string names = NameRows(job, rows);
  Verdict& verdict = explanation.verdict;
  const bool decided = verdict.process == finding.process && verdict.text == finding.text;
  const ProcessInfo& largest = job.rows[rows.front()].info();
  const auto is_largest_neighbour = [&](size_t row) {
    const std::optional<int64_t> pid = job.rows[row].info().pid;
    return pid && Figure(finding, "largest_pid") == static_cast<uint64_t>(*pid);
  };
  // A stranger may be there as well, and hold more.
  if (bytes < finding.bytes.value_or(0) / 2 && std::ranges::none_of(rows, is_largest_neighbour)) {
    absl::StrAppend(&finding.text, " Only a small part of that belongs to ", names,
                    " of this job.");
  } else {
    absl::StrAppend(&finding.text, " That is ", bytes < finding.bytes ? "mostly " : "", names,
                    " of this same job.");
    finding.site = siblings.front().site;
    finding.advice = AdviceAbout(job, siblings.front());
    finding.evidence.insert(finding.evidence.end(),
                            {{"sibling_rank", largest.rank}, {"sibling_pid", largest.pid}});
    if (decided) absl::StrReplaceAll({{"another process", names}}, &verdict.summary);
  }
  if (!decided) return;
  verdict.text = finding.text;
  verdict.site = finding.site;
  verdict.advice = finding.advice;
}

}  // namespace

void NameSiblings(Explanation& explanation) {
  for (Finding& finding : explanation.findings) {
    if (finding.kind == "other_process") NameSiblingsIn(finding, explanation);
  }
}

void NameFirstFailure(Explanation& explanation) {
  const RankComparison& job = explanation.comparison;
  const Attempt& attempt = job.focused();
  if (!attempt.first_failure) return;
  explanation.first_failure = ProcessOf(explanation, attempt.first_failure->row);
  Verdict& verdict = explanation.verdict;
  const size_t subject = RowOf(explanation, verdict.process);
  if (attempt.rows.size() == 1 || job.rows[subject].attempt != job.focus) return;
  const FirstCause& last = attempt.ended_by.value_or(*attempt.first_failure);
  if (last.row != subject && verdict.oom && verdict.severity == Severity::kCritical) {
    if (last.oom || last.certainty == Certainty::kUncertain) return;
    absl::StrAppend(&verdict.summary, " That may be a side effect: ", NameRows(job, {last.row}),
                    " ", DescribeEnding(job.rows[last.row].info()), " before it.");
  } else if (attempt.first_failure->row != subject || last.row != subject) {
    absl::StrAppend(&verdict.summary, " ", DescribeOutcome(job, attempt));
  }
}

void FindStrayUse(Explanation& explanation) {
  const RankComparison& job = explanation.comparison;
  for (const Intruders& group : FindIntruders(job, job.focused())) {
    std::optional<size_t> process;
    for (auto row = group.rows.begin(); !process && row != group.rows.end(); ++row) {
      process = ProcessOf(explanation, *row);
    }
    explanation.findings.push_back(
        {.kind = std::string(NameOf(group.kind)),
         .severity = Severity::kWarning,
         .process = process.value_or(explanation.verdict.process),
         .device = group.device,
         .bytes = group.most_bytes,
         .site = group.site,
         .text = group.text,
         .evidence = {{"processes", group.rows.size()}, {"gpus", group.gpus}},
         .advice = group.advice});
  }
}

void FindCollectiveGrowth(Explanation& explanation) {
  constexpr uint64_t kWorthMention = 32 << 20;
  const size_t process = explanation.verdict.process;
  for (const CollectiveGrowth& growth : explanation.processes[process].digest.collective_growth) {
    if (growth.bytes < kWorthMention) break;
    explanation.findings.push_back(
        {.kind = "collective_growth",
         .process = process,
         .bytes = growth.bytes,
         .site = growth.site,
         .text = DescribeGrowth(growth),
         .evidence = {{"steps_completed", growth.step}},
         .advice = "NCCL keeps buffers for each communicator and channel. Fewer process groups, or "
                   "a lower NCCL_MAX_NCHANNELS, take less."});
  }
}

}  // namespace vramshim
