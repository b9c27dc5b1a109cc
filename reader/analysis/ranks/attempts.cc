#include "reader/analysis/ranks/attempts.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <ranges>
#include <set>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "reader/analysis/process/process.h"
#include "reader/analysis/text/units.h"
#include "recorder/fact_names.h"

namespace vramshim {
namespace {

// A process that still runs was last heard of up to this long ago.
constexpr int64_t kSilenceNs = 15 * kSecond;
// Kubernetes waits up to six minutes before it tries again, and the new pod has yet to start.
constexpr int64_t kPodBackOffNs = 600 * kSecond;

using Names = std::set<std::string>;

bool Overlap(const Names& one, const Names& other) {
  return std::ranges::any_of(other, [&](const std::string& name) { return one.contains(name); });
}

// Both have some, and none in common.
bool Differ(const Names& one, const Names& other) {
  return !one.empty() && !other.empty() && !Overlap(one, other);
}

std::string SchedulerJobOf(const ProcessInfo& info) {
  std::string id;
  for (const char* name :
       {"env.SLURM_JOB_ID", "env.PBS_JOBID", "env.LSB_JOBID", "env.LSB_JOBINDEX"}) {
    absl::StrAppend(&id, FindFact(info.facts, name).value_or(""), " ");
  }
  return id;
}

// What the processes of one attempt usually agree on, on whichever host.
struct Occasion {
  std::string scheduler_job;
  uint64_t requeues = 0;
  uint64_t restarts = 0;
  std::string step;

  auto operator<=>(const Occasion&) const = default;
};

Occasion OccasionOf(const ProcessInfo& info) {
  return {SchedulerJobOf(info), FindNumber(info.facts, fact::kRequeues).value_or(0),
          FindNumber(info.facts, fact::kRestarts).value_or(0),
          FindFact(info.facts, "env.SLURM_STEP_ID").value_or("")};
}

// Processes that ran together.
struct Round {
  std::vector<size_t> members;
  Occasion occasion;  // With the highest count of restarts.
  std::map<int, int64_t> rank_ends;
  int world_size = 0;
  Names launches, ports, supervisors, commands, unattended;
  int64_t start = INT64_MAX;
  int64_t end = 0;
  int64_t last_launch_start = 0;
  int64_t fatal_oom_end = INT64_MAX;  // Of the first process that ran out of memory and died.
  bool is_imported = false;

  void Add(size_t index, const ProcessInfo& info) {
    const int64_t began = info.start_unix_ns.value_or(0);
    const int64_t last_seen = began + info.duration_ns;
    const Occasion own = OccasionOf(info);
    if (members.empty()) last_launch_start = began;
    if (members.empty() || own.restarts > occasion.restarts) occasion = own;
    members.push_back(index);
    const auto note = [&](Names& names, std::string_view name) {
      if (auto value = FindFact(info.facts, name)) names.insert(*std::move(value));
    };
    note(launches, info.facts.contains(fact::kLaunch) ? fact::kLaunch : fact::kHost);
    note(supervisors, fact::kSupervisor);
    note(commands, fact::kCommand);
    note(unattended, fact::kUnattended);
    start = std::min(start, began);
    end = std::max(end, last_seen + (info.ending == Ending::kRunning ? kSilenceNs : 0));
    if (RanOut(info) && EndedBadly(info)) fatal_oom_end = std::min(fatal_oom_end, last_seen);
    is_imported |= IsImported(info);
    if (!info.rank) return;
    note(ports, "env.MASTER_PORT");
    world_size = std::max(world_size, info.world_size.value_or(0));
    rank_ends[*info.rank] = std::max(rank_ends[*info.rank], last_seen);
  }

  // A rank's own children share its rank, but overlap with it.
  bool IsOverFor(const ProcessInfo& info) const {
    const auto earlier = info.rank ? rank_ends.find(*info.rank) : rank_ends.end();
    return earlier != rank_ends.end() && info.start_unix_ns > earlier->second;
  }
};

bool MayBeOneAttempt(const Round& one, const Round& other) {
  return one.occasion.requeues == other.occasion.requeues &&
         !Overlap(one.launches, other.launches) && !Differ(one.ports, other.ports) &&
         std::ranges::none_of(other.rank_ends,
                              [&](auto& rank) { return one.rank_ends.contains(rank.first); });
}

bool RanTogether(const Round& later, const Round& earlier) {
  return earlier.end >= later.last_launch_start && MayBeOneAttempt(later, earlier);
}

// Each node's launcher counts only the restarts that its own workers caused, and each node may have
// a step of its own.
bool RanTogetherAllTheSame(const Round& later, const Round& earlier) {
  return RanTogether(later, earlier) && later.occasion != earlier.occasion;
}

// One node's ranks may be gone before another's first use a GPU, or its clock may say so.
bool CompleteEachOther(const Round& one, const Round& other) {
  return !one.rank_ends.empty() && !other.rank_ends.empty() && one.world_size == other.world_size &&
         MayBeOneAttempt(one, other);
}

// From the newest back, each joins the nearest of the `reach` after it that it belongs with.
void JoinRounds(std::vector<Round>& rounds, const std::vector<const ProcessInfo*>& members,
                bool (*belong_together)(const Round&, const Round&), size_t reach = SIZE_MAX) {
  std::ranges::stable_sort(rounds, std::ranges::greater(), &Round::last_launch_start);
  std::vector<Round> joined;
  for (Round& round : rounds) {
    Round* home = nullptr;
    for (size_t back = 0; home == nullptr && back < std::min(reach, joined.size()); ++back) {
      Round& later = joined[joined.size() - 1 - back];
      if (belong_together(later, round)) home = &later;
    }
    if (home == nullptr) {
      joined.push_back(std::move(round));
    } else {
      for (const size_t index : round.members) home->Add(index, *members[index]);
    }
  }
  rounds = std::move(joined);
}

std::vector<Round> GatherRounds(const std::vector<const ProcessInfo*>& members) {
  std::vector<size_t> by_start(members.size());
  std::iota(by_start.begin(), by_start.end(), 0);
  std::ranges::stable_sort(by_start, {}, [&](size_t i) { return members[i]->start_unix_ns; });

  std::map<Occasion, std::map<std::string, std::vector<Round>>> by_launch;
  for (const size_t index : by_start) {
    const ProcessInfo& info = *members[index];
    auto& rounds = by_launch[OccasionOf(info)][FindFact(info.facts, fact::kLaunch).value_or("")];
    if (rounds.empty() || rounds.back().IsOverFor(info)) rounds.emplace_back();
    rounds.back().Add(index, info);
  }

  std::vector<Round> all;
  for (auto& [occasion, launches] : by_launch) {
    std::vector<Round> alike;
    for (auto& [launch, rounds] : launches) std::ranges::move(rounds, std::back_inserter(alike));
    JoinRounds(alike, members, RanTogether);
    JoinRounds(alike, members, CompleteEachOther, 1);
    std::ranges::move(alike, std::back_inserter(all));
  }
  JoinRounds(all, members, RanTogetherAllTheSame);
  std::ranges::stable_sort(all, {}, &Round::start);
  return all;
}

// It takes evidence to say that nobody asked for `later`. Without any, the user started it.
bool IsOfSameRun(const Round& earlier, const Round& later, bool is_next) {
  // Other tools do not say, and a failure that came after the start is none that it mends.
  if (earlier.is_imported || later.is_imported) return true;
  if (earlier.fatal_oom_end != INT64_MAX && earlier.fatal_oom_end > later.last_launch_start) {
    return true;
  }
  const Occasion& before = earlier.occasion;
  const Occasion& now = later.occasion;
  if (before.scheduler_job != now.scheduler_job) return false;
  if (is_next && (now.requeues > before.requeues || now.restarts > before.restarts)) return true;
  const auto both_in = [&](std::string_view place) {
    return earlier.unattended.contains(std::string(place)) &&
           later.unattended.contains(std::string(place));
  };
  return both_in(fact::kInBatchJob) || Overlap(earlier.supervisors, later.supervisors) ||
         (both_in(fact::kInPod) && later.start - earlier.end <= kPodBackOffNs &&
          Overlap(earlier.commands, later.commands));
}

// For each round, the first round of its run.
std::vector<size_t> FindOpeners(const std::vector<Round>& rounds) {
  std::vector<size_t> openers(rounds.size());
  for (size_t later = 0; later < rounds.size(); ++later) {
    openers[later] = later;
    for (size_t earlier = later; earlier-- > 0;) {
      if (!IsOfSameRun(rounds[earlier], rounds[later], earlier + 1 == later)) continue;
      openers[later] = openers[earlier];
      break;
    }
  }
  return openers;
}

}  // namespace

JobAttempts FindAttempts(const std::vector<const ProcessInfo*>& members) {
  const std::vector<Round> rounds = GatherRounds(members);
  const std::vector<size_t> openers = FindOpeners(rounds);
  std::map<size_t, size_t> ages;  // By opener. The newest run's is 0.
  for (size_t i = rounds.size(); i-- > 0;) ages.try_emplace(openers[i], ages.size());

  JobAttempts attempts;
  for (size_t i = 0; i < rounds.size(); ++i) {
    AttemptOutline& attempt = attempts.all.emplace_back(
        rounds[i].members, ages.size() - 1 - ages[openers[i]], rounds[i].start);
    std::ranges::sort(attempt.members);
    for (const size_t index : attempt.members) {
      attempts.index_of[members[index]] = i;
      attempt.ran_out |= RanOut(*members[index]);
      attempt.ended_badly |= EndedBadly(*members[index]);
    }
  }
  return attempts;
}

std::string DescribeOtherRuns(const std::vector<AttemptOutline>& attempts, size_t shown) {
  const size_t run = attempts[shown].run;
  const size_t last = attempts.size() - 1;
  if (run != attempts[last].run) {
    return absl::StrCat("The job was started anew since: --attempt ", last + 1,
                        " shows the latest.");
  }
  const auto others = std::views::iota(size_t{0}, attempts.size());
  const size_t index = std::ranges::max(others, {}, [&](size_t each) {
    const AttemptOutline& attempt = attempts[each];
    return std::tuple(attempt.run != run, attempt.ran_out, attempt.ended_badly, each);
  });
  const AttemptOutline& other = attempts[index];
  if (other.run == run) return {};
  const char* const outcome = other.ran_out       ? "ran out of memory"
                              : other.ended_badly ? "ended badly"
                                                  : "is here too";
  return absl::StrCat("An earlier run of this job ", outcome, ": --attempt ", index + 1,
                      " shows it.");
}

}  // namespace vramshim
