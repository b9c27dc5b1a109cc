#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <csignal>
#include <deque>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "reader/analysis/ranks/digest_cache.h"
#include "reader/analysis/ranks/narrative.h"
#include "reader/analysis/verdict/explain.h"
#include "tests/reader/events.h"

namespace vramshim {
namespace {

using testing::Events;
using testing::kGiB;
using testing::kMiB;

constexpr int64_t kSecond = 1'000'000'000;
constexpr int64_t kEpoch = 1'700'000'000 * kSecond;

// Ranks that each have a GPU and have trained together for five steps of a second.
class Ranks {
 public:
  explicit Ranks(int count, int steps = 5) {
    for (int rank = 0; rank < count; ++rank) Add(rank, count, steps);
  }
  Events& Add(int rank, int count, int steps) {
    Events& events = all_.emplace_back();
    events.process.rank = events.process.local_rank = rank;
    events.process.pid = 100 + all_.size();
    events.process.world_size = count;
    events.process.start_unix_ns = kEpoch;
    events.process.facts = {{"host", "node"}, {"layer.driver", "on"}};
    events.process.device_facts[0] = {{"device.uuid", absl::StrCat("GPU-", rank)}};
    events.At("train.py", 1).DriverAlloc(kGiB, kGiB).Segment(kGiB, kGiB).Alloc(kGiB, 100 * kMiB);
    for (int step = 0; step < steps; ++step) events.Wait(kSecond).Step();
    return events;
  }
  Events& operator[](size_t index) { return all_[index]; }

  Explanation Explained() {
    JobQuestion question{.job = "job"};
    for (Events& events : all_) {
      question.members.push_back(&events.process);
      question.processes.push_back({events.reading(), sites_.emplace_back(events.symbols)});
    }
    return ExplainJob(std::move(question)).value();
  }
  Attempt Focus() { return Explained().comparison.focused(); }

 private:
  std::deque<Events> all_;
  std::deque<Sites> sites_;
};

// Its sampler is the last sign of its life.
Events& KillAfter(Events& events, int64_t ns) {
  events.Wait(ns).Add(format::DeviceSample{.used = kGiB});
  events.process.ending = Ending::kKilled;
  events.process.exit_code.reset();
  return events;
}

Events& Forward(Events& events) { return events.Alloc(kGiB + (500 * kMiB), kMiB); }

TEST_CASE("a caught OOM is the first cause of the hang that follows") {
  Ranks ranks(3);
  ranks[1].Oom(2 * kGiB).Alloc(kGiB + (200 * kMiB), kMiB).Step();
  for (const size_t rank : {0, 1, 2}) KillAfter(ranks[rank], (600 + rank) * kSecond);
  const Explanation explanation = ranks.Explained();
  const RankComparison& job = explanation.comparison;
  CHECK(explanation.first_failure == 1);
  CHECK(job.focused().first_failure->certainty == Certainty::kCertain);
  CHECK(job.rows[1].fate == RankFate::kFailedFirst);
  CHECK(job.rows[0].fate == RankFate::kTerminated);
  CHECK(job.rows[0].digest.last_activity->time_ns < 6 * kSecond);
}

TEST_CASE("an OOM that the job outlived is told from what ended it") {
  Ranks ranks(2, 0);
  ranks[0].Oom(2 * kGiB);
  for (int step = 0; step < 10; ++step) {
    for (const size_t rank : {0, 1}) Forward(ranks[rank]).Free(kGiB + (500 * kMiB)).Step();
  }
  ranks[1].Exit(3);
  KillAfter(ranks[0], 9 * kSecond);
  const Explanation explanation = ranks.Explained();
  CHECK(explanation.comparison.focused().first_failure->row == 0);
  CHECK(explanation.comparison.focused().ended_by->row == 1);
  CHECK(absl::StrContains(explanation.verdict.summary, "when rank 1 exited with status 3"));
}

TEST_CASE("an OOM after another rank's death may be its side effect") {
  Ranks ranks(2);
  ranks[1].Exit(1);
  ranks[0].Wait(600 * kSecond).Oom(uint64_t{1} << 60).Exit(1);
  const Explanation explanation = ranks.Explained();
  CHECK(explanation.first_failure == 1);
  CHECK(explanation.verdict.cause == "oversized_request");
  CHECK(absl::StrContains(explanation.verdict.summary, "side effect: rank 1 exited"));
}

TEST_CASE("a victim's last heartbeat may precede the failure") {
  Ranks ranks(2);
  KillAfter(ranks[0], 0);
  ranks[1].Wait(kSecond / 2).Oom(2 * kGiB).Exit(1);
  const FirstCause cause = *ranks.Focus().first_failure;
  CHECK(cause.row == 1);
  CHECK(cause.certainty == Certainty::kLikely);
}

TEST_CASE("of ranks that end together, the one that got least far is named") {
  Ranks ranks(3);
  KillAfter(ranks[2], kSecond / 2);
  KillAfter(Forward(ranks[0]), 0);
  SECTION("with an exit among them") {
    Forward(ranks[1].Wait(kSecond * 3 / 4)).Exit(1);
    const FirstCause cause = *ranks.Focus().first_failure;
    CHECK((cause.row == 2 && cause.by_progress && cause.certainty == Certainty::kLikely));
  }
  SECTION("but with doubt if all were killed") {
    KillAfter(Forward(ranks[1]), 0);
    const FirstCause cause = *ranks.Focus().first_failure;
    CHECK((cause.row == 2 && cause.certainty == Certainty::kUncertain));
  }
}

TEST_CASE("a job that was told to stop blames no rank") {
  Ranks ranks(2);
  for (const size_t rank : {0, 1}) {
    ProcessInfo& info = KillAfter(ranks[rank], 0).process;
    info.signal = SIGTERM;
    info.facts["witness.stop_signal"] = absl::StrCat(SIGTERM);
    info.facts["witness.stop_unix_ns"] = absl::StrCat(kEpoch + info.duration_ns + 1000);
  }
  CHECK(ranks.Focus().stop_signal == SIGTERM);
  CHECK(!ranks.Explained().first_failure);

  ranks[1].process.signal = SIGSEGV;
  CHECK(ranks.Explained().first_failure == 1);
}

TEST_CASE("ranks that do not keep in step are ordered by their clocks") {
  Ranks ranks(2, 0);
  ranks[1].process.facts["host"] = "other";
  *ranks[1].process.start_unix_ns += 3 * kSecond;
  for (int step = 0; step < 8; ++step) {
    ranks[0].Wait(3 * kSecond).Step();
    ranks[1].Wait(kSecond).Step();
  }
  ranks[0].Oom(2 * kGiB).Exit(1);
  ranks[1].Wait(20 * kSecond).Oom(2 * kGiB).Exit(1);
  const Attempt attempt = ranks.Focus();
  CHECK((!attempt.clocks.in_step && !attempt.clocks.tolerance_ns));
  CHECK(attempt.first_failure->row == 0);
  CHECK(attempt.first_failure->certainty == Certainty::kLikely);
}

TEST_CASE("on one host, a wall clock that was set does not change the order") {
  Ranks ranks(2, 0);
  for (const size_t rank : {0, 1}) {
    ranks[rank].process.facts.insert({{"clock.boot", "7"}, {"clock.start_ns", "1000"}});
  }
  *ranks[0].process.start_unix_ns -= 3600 * kSecond;
  ranks[0].Wait(5 * kSecond).Oom(2 * kGiB).Exit(1);
  ranks[1].Oom(2 * kGiB).Exit(1);
  CHECK(ranks.Explained().verdict.process == 1);
}

TEST_CASE("launches that follow each other are attempts, even with no count of restarts") {
  Ranks ranks(2);
  ranks[1].Oom(2 * kGiB).Exit(1);
  KillAfter(ranks[0], 5 * kSecond);
  *ranks.Add(0, 2, 5).process.start_unix_ns += 60 * kSecond;
  const RankComparison job = ranks.Explained().comparison;
  REQUIRE(job.attempts.size() == 2);
  CHECK(job.focused().rows == std::vector<size_t>{0, 1});
  CHECK(job.attempts[1].ranks.missing == std::vector{1});
  CHECK(job.focused().shared_gpus.empty());
}

TEST_CASE("nodes that count restarts differently are still one attempt") {
  Ranks ranks(2);
  ranks[1].process.facts["host"] = "other";
  ranks[1].process.facts["restarts"] = "1";
  CHECK(ranks.Explained().comparison.attempt_count == 1);
}

TEST_CASE("an outlier differs by more than noise, and its line is named") {
  Ranks ranks(4);
  ranks[0].Alloc(kGiB + (200 * kMiB), 2 * kMiB);
  CHECK(ranks.Focus().outliers.empty());
  ranks[3].At("log.py", 9).Alloc(kGiB + (200 * kMiB), 300 * kMiB);
  const std::vector<Outlier> outliers = ranks.Focus().outliers;
  REQUIRE((outliers.size() == 1 && outliers[0].sites.size() == 1));
  CHECK(outliers[0].row == 3);
  CHECK(Place(*outliers[0].sites[0].share.site.frame) == "log.py:9");
}

TEST_CASE("ranks that share their only GPU are no strays") {
  Ranks ranks(2);
  ranks[1].process.device_facts = ranks[0].process.device_facts;
  const Explanation explanation = ranks.Explained();
  CHECK(explanation.comparison.focused().shared_gpus.size() == 1);
  CHECK(FindIntruders(explanation.comparison, explanation.comparison.focused()).empty());
}

void Collective(Events& events, std::string_view function, uint64_t number, uint64_t takes) {
  events.next.scope = events.symbols.Intern(
      Scope{.name = events.symbols.Intern(function), .source = format::ScopeSource::kCollective});
  events.At("moe.py", 30).Add(format::ScopeEnter{}).Add(format::Collective{1, kMiB, number});
  if (takes == 0) return;
  events.DriverAlloc(8 * kGiB, takes).Add(format::CollectiveEnd{1, number});
  events.Add(format::ScopeExit{});
}

TEST_CASE("collectives show who is behind, and which of them took memory") {
  Ranks ranks(3);
  for (const size_t rank : {0, 1, 2}) {
    Collective(ranks[rank], "ncclAlltoAll", 1, 500 * kMiB);
    if (rank != 1) Collective(ranks[rank], "ncclAllReduce", 2, 0);
    KillAfter(ranks[rank], 600 * kSecond);
  }
  const Explanation explanation = ranks.Explained();
  const RankComparison& job = explanation.comparison;
  CHECK(NameLastCollective(job.rows[0].digest) == "ncclAllReduce #2*");
  CHECK(absl::StrContains(DescribeStragglers(job, job.focused()), "rank 1 was ncclAlltoAll #1"));
  CHECK(job.rows[0].outside == 500 * kMiB);
  const auto growth =
      std::ranges::find(explanation.findings, FindingKind::kCollectiveGrowth, &Finding::kind);
  REQUIRE(growth != explanation.findings.end());
  CHECK(growth->text ==
        "ncclAlltoAll took 500.0 MiB outside the allocator, first at moe.py:30 after 5 steps.");
}

TEST_CASE("a digest survives its bytes, and no part of them passes for one") {
  Ranks ranks(1);
  Collective(ranks[0], "ncclAlltoAll", 1, kMiB);
  ranks[0].Oom(2 * kGiB);
  const std::string bytes = PackDigest(ranks.Explained().processes[0].digest);
  Symbols symbols;
  CHECK(PackDigest(UnpackDigest(bytes, ranks[0].process, symbols).value()) == bytes);
  for (size_t size = 0; size < bytes.size(); ++size) {
    REQUIRE(!UnpackDigest(bytes.substr(0, size), ranks[0].process, symbols));
  }
}

}  // namespace
}  // namespace vramshim
