#include "reader/analysis/process/circumstances.h"

#include <csignal>
#include <utility>

#include "absl/strings/str_cat.h"
#include "reader/analysis/process/process.h"
#include "reader/analysis/text/units.h"
#include "reader/input/sacct.h"
#include "reader/input/vseg/witness.h"
#include "recorder/fact_names.h"
#include "recorder/witness.h"

namespace vramshim {
namespace {

// A process's last sign of life is a heartbeat, a little before its death.
constexpr uint64_t kHeartbeatSeconds = 5;
// Slurm checks limits twice a minute, waits between SIGTERM and SIGKILL, and then cleans up.
constexpr uint64_t kGraceSeconds = 300;
// The heartbeat of a staged copy, and the skew between a node's clock and the controller's.
constexpr uint64_t kStagedHeartbeatSeconds = 15;
constexpr uint64_t kSkewSeconds = 2;

// Whether what ended the job ended the process, which was last known to live at `alive`.
bool WentWithJob(const ProcessInfo& process, uint64_t alive, bool was_signalled,
                 const SlurmAccount& account) {
  const int64_t job_end = account.job->end_unix_seconds.value_or(0);
  // Slurm did not have to cancel such a step. It may still have caught the signal, and exited.
  if (account.step && (account.step->state == "FAILED" || account.step->state == "COMPLETED")) {
    return std::cmp_greater(alive, job_end);
  }
  if (was_signalled) return std::cmp_greater_equal(alive + kStagedHeartbeatSeconds, job_end);
  return !process.signal && std::cmp_greater_equal(alive + kSkewSeconds, job_end);
}

// The state that tells of the process's own end, or nothing.
std::string StateOf(const ProcessInfo& process, uint64_t alive, bool was_signalled,
                    const SlurmAccount& account) {
  const auto ran_out = [](const std::optional<SlurmOutcome>& outcome) {
    return outcome && outcome->state == "OUT_OF_MEMORY";
  };
  const auto state_if_soon = [&](const SlurmOutcome& outcome) {
    const int64_t end = outcome.end_unix_seconds.value_or(0);
    return std::cmp_less_equal(end, alive + kGraceSeconds) ? outcome.state : "";
  };
  // The job's OUT_OF_MEMORY may be another step's.
  if (account.step && (!account.job || ran_out(account.step) || ran_out(account.job))) {
    return state_if_soon(*account.step);
  }
  if (!account.job) return "";
  if (ran_out(account.job)) return state_if_soon(*account.job);
  // A step may have a time limit of its own. One that the job's end took is merely CANCELLED.
  if (account.step && account.step->state == "TIMEOUT" &&
      WentWithJob(process, alive, was_signalled, {.job = account.step})) {
    return account.step->state;
  }
  return WentWithJob(process, alive, was_signalled, account) ? account.job->state : "";
}

}  // namespace

std::optional<uint64_t> Witnessed(const ProcessInfo& process, std::string_view key) {
  return FindNumber(process.facts, absl::StrCat(vseg::kWitnessFacts, key));
}

Circumstances CircumstancesOf(const ProcessInfo& process) {
  if (!EndedBadly(process) || !process.start_unix_ns) return {};
  const uint64_t alive =
      static_cast<uint64_t>(*process.start_unix_ns + process.duration_ns) / kSecond;

  Circumstances seen{.cgroup_limit = Witnessed(process, witness::kCgroupLimitBytes)};
  const std::optional<uint64_t> before = Witnessed(process, witness::kOomKillsBefore);
  const std::optional<uint64_t> after = Witnessed(process, witness::kOomKillsAfter);
  if (before && after >= before) seen.oom_kills = *after - *before;

  const std::optional<uint64_t> signal = Witnessed(process, witness::kStopSignal);
  const std::optional<uint64_t> stopped_ns = Witnessed(process, witness::kStopUnixNs);
  if (signal && *signal < NSIG && stopped_ns &&
      alive + kHeartbeatSeconds >= *stopped_ns / kSecond) {
    seen.stop_signal = static_cast<int>(*signal);
  }

  std::optional<uint64_t> limit =
      FindNumber(process.facts, absl::StrCat(fact::kEnvironment, "SLURM_JOB_END_TIME"));
  if (const auto limit_ns = Witnessed(process, witness::kTimeLimitUnixNs))
    limit = *limit_ns / kSecond;
  const int fatal = process.signal.value_or(SIGKILL);
  const bool was_signalled =
      seen.stop_signal == SIGTERM ||
      (process.ending == Ending::kKilled && (fatal == SIGKILL || fatal == SIGTERM));
  seen.hit_time_limit = was_signalled && limit && alive + kHeartbeatSeconds >= *limit &&
                        alive <= *limit + kGraceSeconds;

  const SlurmAccount account = AskSacct(process);
  seen.slurm_state = StateOf(process, alive, was_signalled, account);
  if (seen.slurm_state == "TIMEOUT" || seen.slurm_state == "DEADLINE") {
    seen.hit_time_limit = true;
  } else if (account.job && account.job->end_unix_seconds && !seen.stop_signal) {
    // Slurm knows better than a death that happened to be near the limit.
    seen.hit_time_limit = false;
  }
  return seen;
}

}  // namespace vramshim
