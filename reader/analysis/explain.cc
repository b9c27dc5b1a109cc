#include "reader/analysis/explain.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "reader/analysis/polls.h"
#include "reader/analysis/units.h"

namespace vramshim {
namespace {

// The process with the earliest of the times that `time_of` gives, by the hosts' own clocks.
template <typename TimeOf>
std::optional<size_t> Earliest(const std::vector<ProcessSummary>& processes, TimeOf time_of) {
  std::optional<std::pair<uint64_t, size_t>> best;
  for (size_t i = 0; i < processes.size(); ++i) {
    const std::optional<int64_t> time_ns = time_of(processes[i]);
    if (!time_ns) continue;
    const std::pair candidate(
        static_cast<uint64_t>(processes[i].info->start_unix_ns.value_or(0)) + *time_ns, i);
    if (!best || candidate < *best) best = candidate;
  }
  return best ? std::optional(best->second) : std::nullopt;
}

bool EndedAfterOom(const ProcessSummary& process) {
  return !process.ooms.empty() && process.ooms.back().caught != true && EndedBadly(*process.info);
}

std::optional<int64_t> FinalOomTime(const ProcessSummary& process) {
  if (!EndedAfterOom(process)) return std::nullopt;
  return process.ooms.back().failure.mark.time_ns;
}

std::optional<int64_t> FirstOomTime(const ProcessSummary& process) {
  if (process.ooms.empty()) return std::nullopt;
  return process.ooms.front().failure.mark.time_ns;
}

std::optional<int64_t> BadEndTime(const ProcessSummary& process) {
  if (!EndedBadly(*process.info)) return std::nullopt;
  return process.info->duration_ns;
}

const Holder* TopHolder(const OomSummary& oom) {
  if (!oom.state || oom.state->holders.largest.empty()) return nullptr;
  return &oom.state->holders.largest.front();
}

Verdict JudgeOom(const ProcessSummary& process, size_t process_index) {
  const bool final = EndedAfterOom(process);
  const size_t index = final ? process.ooms.size() - 1 : 0;
  const OomSummary& oom = process.ooms[index];
  const Failure& failure = oom.failure;
  Verdict verdict{.cause = "unknown",
                  .site = oom.site.frame,
                  .severity = final ? Severity::kCritical : Severity::kWarning,
                  .process = process_index,
                  .oom = index};
  verdict.summary =
      absl::StrCat("Out of memory", oom.caught == true ? " (caught)" : "",
                   process.info->rank ? absl::StrCat(" on rank ", *process.info->rank) : "", ": ",
                   FormatSize(failure.requested), " could not be allocated",
                   oom.site.frame ? absl::StrCat(" at ", Place(*oom.site.frame)) : "", ".");

  const auto total = IdentifyDevice(*process.info, failure.device).total_bytes;
  if (total && IfKnown(failure.requested) > total) {
    verdict.cause = "oversized_request";
    absl::StrAppend(&verdict.summary, " That is more than the whole GPU (", FormatSize(*total),
                    ").");
  } else if (const Holder* holder = TopHolder(oom); holder != nullptr && holder->site.frame) {
    verdict.site = holder->site.frame;
    absl::StrAppend(&verdict.summary, " The largest holder was ", Place(*verdict.site), ", with ",
                    FormatSize(holder->bytes), " of the ",
                    FormatSize(oom.state->holders.total_bytes), " allocated.");
  }
  return verdict;
}

Verdict JudgeWithoutOom(const std::vector<ProcessSummary>& processes) {
  const std::optional<size_t> ended_badly = Earliest(processes, BadEndTime);
  const size_t index = ended_badly.value_or(std::ranges::max_element(processes, {}, HighestPeak) -
                                            processes.begin());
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
  return {
      .cause = killed || (ended_badly && !complete) ? "unknown" : "none",
      .summary = absl::StrCat(
          complete ? "No GPU allocation failed" : "No GPU allocation failed in what was recorded",
          ended_badly ? ", but " : ", and ", ProcessName(info), " ", DescribeEnding(info), ".",
          killed && !info.signal ? " The recording does not say by what." : ""),
      .severity = ended_badly ? Severity::kWarning : Severity::kInfo,
      .process = index};
}

Finding FindingOf(const ProcessSummary& process, const Verdict& verdict) {
  const OomSummary& oom = process.ooms[*verdict.oom];
  const Failure& failure = oom.failure;
  const bool oversized = verdict.cause == "oversized_request";
  const Holder* holder = oversized ? nullptr : TopHolder(oom);
  const bool has_cache = oom.has_allocator && oom.state && oom.state->holders.measured;
  return {
      .kind = oversized ? verdict.cause : "oom",
      .severity = verdict.severity,
      .process = verdict.process,
      .bytes = IfKnown(failure.requested),
      .site = verdict.site,
      .evidence = {{"oom_number", oom.number},
                   {"oom_count", process.ooms.size() + process.trimmed_ooms},
                   {"site_bytes", holder ? std::optional(holder->bytes) : std::nullopt},
                   {"device_free_bytes", failure.device_free},
                   {"free_cache_bytes",
                    has_cache ? std::optional(failure.usage.free_cache()) : std::nullopt},
                   {"largest_hole_bytes",
                    has_cache ? std::optional(oom.state->largest_hole) : std::nullopt}},
      .advice = oversized
                    ? "Check the shape of this request: no amount of freeing would fit it."
                    : absl::StrCat("See who held the memory with: vramshim-report top --at oom:",
                                   oom.number)};
}

}  // namespace

Explanation Explain(std::string job, const std::vector<const ProcessInfo*>& members,
                    std::vector<ProcessSummary> processes) {
  Explanation result{.job = std::move(job), .ranks = ListRanks(members)};
  const std::optional<size_t> first_oom = Earliest(processes, FirstOomTime);
  result.first_failure = first_oom ? first_oom : Earliest(processes, BadEndTime);
  if (first_oom) {
    const size_t index = Earliest(processes, FinalOomTime).value_or(*first_oom);
    result.verdict = JudgeOom(processes[index], index);
  } else {
    result.verdict = JudgeWithoutOom(processes);
  }
  for (size_t i = 0; i < processes.size(); ++i) {
    if (processes[i].ooms.empty()) continue;
    result.findings.push_back(FindingOf(processes[i], JudgeOom(processes[i], i)));
  }
  std::ranges::stable_sort(result.findings, std::greater(), &Finding::severity);
  result.processes = std::move(processes);
  return result;
}

}  // namespace vramshim
