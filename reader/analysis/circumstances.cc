#include "reader/analysis/circumstances.h"

#include <csignal>

#include "absl/strings/str_cat.h"
#include "reader/analysis/process.h"
#include "reader/input/sacct.h"
#include "reader/input/vseg/witness.h"
#include "recorder/fact_names.h"
#include "recorder/witness.h"

namespace vramshim {
namespace {

constexpr uint64_t kSecond = 1'000'000'000;
// A process's last sign of life is a heartbeat, a little before its death.
constexpr uint64_t kHeartbeatSeconds = 5;
// Slurm checks limits twice a minute, waits between SIGTERM and SIGKILL, and then cleans up.
constexpr uint64_t kGraceSeconds = 300;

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

  if (const std::optional<SlurmOutcome> outcome = AskSacct(process)) {
    if (outcome->end_unix_seconds.value_or(0) <= static_cast<int64_t>(alive + kGraceSeconds)) {
      seen.slurm_state = outcome->state;
      seen.hit_time_limit |= outcome->state == "TIMEOUT" || outcome->state == "DEADLINE";
    }
  }
  return seen;
}

}  // namespace vramshim
