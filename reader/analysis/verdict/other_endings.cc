// Says so when a job ended for a reason other than memory.
#include <algorithm>
#include <csignal>
#include <cstring>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "reader/analysis/circumstances.h"
#include "reader/analysis/explain.h"
#include "reader/input/vseg/suspension.h"

namespace vramshim {
namespace {

std::string DescribeSignal(int signal) {
  return absl::StrCat("signal ", signal, " (", strsignal(signal), ")");
}

// What ended the whole job from outside, or nothing.
std::string DescribeStop(const Circumstances& seen) {
  if (seen.hit_time_limit) return "The job hit its time limit";
  if (seen.slurm_state == "PREEMPTED") return "Slurm preempted the job";
  if (seen.slurm_state.starts_with("REQUEUE")) return "Slurm stopped the job and requeued it";
  if (seen.slurm_state == "NODE_FAIL") return "Slurm ended the job because a node failed";
  if (seen.stop_signal) return "The job was stopped by " + DescribeSignal(*seen.stop_signal);
  return seen.slurm_state == "CANCELLED" ? "The job was cancelled" : "";
}

// A rank that is not read, or an event that is missing, may hide the failure behind it all.
bool SeesEverything(const Explanation& explanation) {
  return explanation.ranks.missing.empty() &&
         explanation.processes.size() >= explanation.ranks.present.size() &&
         std::ranges::all_of(explanation.processes, [](const ProcessSummary& process) {
           return process.coverage.exact == true;
         });
}

// The kernel's OOM killer sends SIGKILL and nothing else.
bool MayHaveMetOomKiller(const ProcessSummary& process) {
  return process.info->ending == Ending::kKilled &&
         process.info->signal.value_or(SIGKILL) == SIGKILL;
}

}  // namespace

void ExplainOtherEndings(Explanation& explanation) {
  Verdict& verdict = explanation.verdict;
  const std::vector<ProcessSummary>& processes = explanation.processes;
  const RankComparison& job = explanation.comparison;
  // The first to end badly decides: what stopped the rest may have been its doing.
  const auto first = std::ranges::min_element(processes, {}, [&](const ProcessSummary& process) {
    const ProcessInfo& info = *process.info;
    const bool is_in_focus = job.rows[job.RowOf(info)].attempt == job.focus;
    return std::tuple(!EndedBadly(info), !is_in_focus,
                      info.start_unix_ns.value_or(0) + info.duration_ns);
  });
  if (verdict.severity == Severity::kCritical || !EndedBadly(*first->info)) return;
  const bool is_uneventful =
      verdict.cause == "none" || (verdict.cause == "unknown" && !verdict.oom);
  const Circumstances seen = CircumstancesOf(*first->info);
  const bool is_sure = SeesEverything(explanation);

  if (const std::string stop = DescribeStop(seen); !stop.empty()) {
    const bool rules_out_memory = is_sure || seen.hit_time_limit;
    const std::string sentence = stop + (rules_out_memory ? ": memory was not the cause." : ".");
    verdict.summary =
        is_uneventful && rules_out_memory ? sentence : sentence + " " + verdict.summary;
    if (is_uneventful && rules_out_memory) verdict.cause = "none";
    if (is_uneventful && seen.hit_time_limit) {
      verdict.advice =
          "Ask for more time (in Slurm, --time), or save and resume from a checkpoint.";
    }
  } else if (is_sure && std::ranges::none_of(processes, MayHaveMetOomKiller)) {
    if (is_uneventful) verdict.cause = "none";
    // A program may go on for a moment after an OOM, and then give up because of it.
    if (!verdict.oom)
      absl::StrAppend(&verdict.summary, " GPU memory was not the cause of its end.");
  } else if (seen.oom_kills == 0U) {
    absl::StrAppend(&verdict.summary, " Its cgroup counted no kill for lack of host memory.");
  } else if (seen.slurm_state.empty() && first->info->facts.contains(vseg::kSilentFact)) {
    absl::StrAppend(&verdict.summary,
                    " It ran on another machine, and from here a suspended job looks the same.");
  }
}

}  // namespace vramshim
