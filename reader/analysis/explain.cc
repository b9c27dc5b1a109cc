#include "reader/analysis/explain.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "reader/analysis/source_limits.h"

namespace vramshim {

#define JOB_RULE(name) void name(Explanation& explanation);
#include "reader/analysis/verdict/rules.def"

namespace {

// The process with the earliest of the times that `time_of` gives. The comparison has weighed
// more than times, so its choices come first.
template <typename TimeOf>
std::optional<size_t> Earliest(const Explanation& explanation, TimeOf time_of,
                               const std::optional<FirstCause>& choice) {
  const RankComparison& job = explanation.comparison;
  std::optional<std::tuple<bool, size_t, bool, int64_t, size_t>> best;
  for (size_t i = 0; i < explanation.processes.size(); ++i) {
    const std::optional<int64_t> time_ns = time_of(explanation.processes[i]);
    if (!time_ns) continue;
    const size_t index = job.RowOf(*explanation.processes[i].info);
    const RankRow& row = job.rows[index];
    const std::tuple candidate(row.attempt != job.focus, row.attempt,
                               !choice || choice->row != index, row.offset_ns + *time_ns, i);
    if (!best || candidate < *best) best = candidate;
  }
  return best ? std::optional(std::get<4>(*best)) : std::nullopt;
}

std::optional<int64_t> FirstOomTime(const ProcessSummary& process) {
  if (process.ooms.empty()) return std::nullopt;
  return process.ooms.front().failure.mark.time_ns;
}

std::optional<int64_t> BadEndTime(const ProcessSummary& process) {
  if (!EndedBadly(*process.info)) return std::nullopt;
  return process.info->duration_ns;
}

std::optional<int64_t> FatalTime(const ProcessSummary& process) {
  const std::optional<Verdict>& verdict = process.verdict;
  if (!verdict || verdict->severity != Severity::kCritical) return std::nullopt;
  return verdict->oom ? process.ooms[*verdict->oom].failure.mark.time_ns
                      : process.info->duration_ns;
}

uint64_t LeakedBytes(const ProcessSummary& process) {
  uint64_t bytes = 0;
  for (const DeviceLeaks& device : process.leaks.devices) bytes += device.bytes;
  return bytes;
}

// The failure that ended the job, or else the first that was caught, or else the largest leak.
std::optional<size_t> ChooseSubject(const Explanation& explanation) {
  const std::vector<ProcessSummary>& processes = explanation.processes;
  const Attempt& attempt = explanation.comparison.focused();
  if (const auto fatal = Earliest(explanation, FatalTime, attempt.ended_by)) return fatal;
  if (const auto caught = Earliest(explanation, FirstOomTime, attempt.first_failure)) return caught;
  const auto most = std::ranges::max_element(processes, {}, LeakedBytes);
  return most->verdict ? std::optional<size_t>(most - processes.begin()) : std::nullopt;
}

Verdict JudgeUneventful(const Explanation& explanation) {
  const std::vector<ProcessSummary>& processes = explanation.processes;
  const std::optional<size_t> ended_badly =
      Earliest(explanation, BadEndTime, explanation.comparison.focused().ended_by);
  const RankComparison& job = explanation.comparison;
  const auto fullest = std::ranges::max_element(processes, {}, [&](const ProcessSummary& process) {
    return std::pair(job.rows[job.RowOf(*process.info)].attempt == job.focus, HighestPeak(process));
  });
  const size_t index = ended_badly.value_or(fullest - processes.begin());
  const ProcessInfo& info = *processes[index].info;
  if (!HasHistory(info)) {
    return {.cause = "unknown",
            .summary = "This snapshot shows one moment, and not whether an allocation failed.",
            .severity = Severity::kInfo,
            .process = index};
  }
  if (!SeesOoms(info)) {
    return {.cause = "unknown",
            .summary = "This file shows how much was in use, and not whether an allocation failed.",
            .severity = Severity::kInfo,
            .process = index};
  }
  const bool complete = std::ranges::all_of(processes, [](const ProcessSummary& process) {
    return process.coverage.exact == true && !process.info->starts_late && !IsPolled(*process.info);
  });
  const bool killed = info.ending == Ending::kKilled;
  std::string summary = "No GPU allocation failed";
  if (!complete) summary += " in what was recorded";
  if (!SeesGpus(info)) summary = "Only host memory was watched";
  if (TellsEnding(info)) {
    absl::StrAppend(&summary, ended_badly ? ", but " : ", and ", ProcessName(info), " ",
                    DescribeEnding(info));
  }
  return {.cause = killed || !SeesGpus(info) || (ended_badly && !complete) ? "unknown" : "none",
          .summary = absl::StrCat(
              summary, ".", killed && !info.signal ? " The recording does not say by what." : ""),
          .severity = ended_badly ? Severity::kWarning : Severity::kInfo,
          .process = index};
}

}  // namespace

Explanation Explain(std::string job, const std::vector<const ProcessInfo*>& members,
                    std::vector<ProcessSummary> processes) {
  std::vector<Digest> digests;
  digests.reserve(processes.size());
  for (const ProcessSummary& process : processes) digests.push_back(process.digest);
  return Explain(Compare(std::move(job), members, std::move(digests)), std::move(processes));
}

Explanation Explain(RankComparison comparison, std::vector<ProcessSummary> summaries) {
  Explanation result{.job = comparison.job,
                     .ranks = comparison.focused().ranks,
                     .processes = std::move(summaries),
                     .comparison = std::move(comparison)};
  const std::vector<ProcessSummary>& processes = result.processes;
  const std::optional<size_t> subject = ChooseSubject(result);
  if (subject && processes[*subject].verdict) {
    result.verdict = *processes[*subject].verdict;
    result.verdict.process = *subject;
  } else {
    result.verdict = JudgeUneventful(result);
  }
  for (size_t i = 0; i < processes.size(); ++i) {
    for (const Finding& finding : processes[i].findings) {
      result.findings.emplace_back(finding).process = i;
    }
  }
#define JOB_RULE(name) name(result);
#include "reader/analysis/verdict/rules.def"
  std::ranges::stable_sort(result.findings, std::greater(), [&](const Finding& finding) {
    return std::pair(finding.severity, finding.process == result.verdict.process);
  });
  return result;
}

}  // namespace vramshim
