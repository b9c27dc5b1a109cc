#include "reader/analysis/views/life_log.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <map>
#include <random>
#include <set>
#include <tuple>

#include "reader/analysis/views/strict_clock.h"
#include "tests/reader/events.h"

namespace vramshim {
namespace {

using testing::Events;
using testing::kMiB;
// Whether it is a segment, its address, its size, and whether it waits for a stream.
using Held = std::set<std::tuple<bool, uint64_t, uint64_t, bool>>;

// Pages come and go, blocks may wait for a stream, and the clock stalls and goes back.
void MakeChurn(Events& events, int count) {
  std::mt19937 random(1);
  std::map<uint64_t, bool> waiting;
  std::set<uint64_t> mapped;
  for (int i = 0; i < count; ++i) {
    const uint64_t address = (1 + (random() % 12)) * kMiB;
    if (random() % 4 == 0) events.Wait(random() % 2 == 0 ? -1'000'000 : -1'200'000);
    if (random() % 10 == 0) {
      mapped.insert(address).second ? events.Map(address, kMiB)
                                    : events.Unmap(mapped.extract(address).value(), kMiB);
    } else if (waiting.try_emplace(address, false).second) {
      events.Alloc(address, 512 * (1 + (random() % 99)));
    } else if (!waiting[address] && random() % 3 == 0) {
      waiting[address] = true;
      events.Add(format::BlockFreeRequested{address});
    } else {
      waiting.erase(address);
      events.Free(address);
    }
  }
}

Held HeldIn(const DeviceSnapshot& snapshot) {
  Held held;
  for (const Block& each : snapshot.blocks)
    held.emplace(false, each.address, each.size, each.waiting());
  for (const Segment& each : snapshot.segments) held.emplace(true, each.address, each.size, false);
  return held;
}

Held HeldIn(const LifeLog& log, int64_t time_ns) {
  Held held;
  for (const auto& [block, released_ns, ended_ns, label] : log.blocks) {
    if (block.origin.time_ns > time_ns || ended_ns <= time_ns) continue;
    held.emplace(false, block.address, block.size, released_ns <= time_ns);
  }
  for (const auto& [segment, ended_ns] : log.segments) {
    if (segment.origin.time_ns > time_ns || ended_ns <= time_ns) continue;
    held.emplace(true, segment.address, segment.size, false);
  }
  return held;
}

TEST_CASE("A log of lives has the model's state at every moment that it calls exact") {
  static constexpr Position kLandmark = 1234;
  static constexpr size_t kPlenty = 100'000;
  const size_t budget = GENERATE(size_t{150}, kPlenty);
  const Interval<int64_t> window =
      GENERATE(Interval<int64_t>{0, INT64_MAX}, Interval<int64_t>{500'000'001, 1'900'000'001});
  Events events;
  MakeChurn(events, 3000);
  StrictClock clock(events);
  const Reading reading{clock, events.symbols};
  LifeLogBuilder builder({.window = window, .budget = budget, .landmarks = {kLandmark}});
  const LifeLog log = builder.Finish(*Replay(reading, builder).value());
  CHECK(log.blocks.size() + log.segments.size() <= budget + 24);
  CHECK((log.blocks_left_out == 0) == (budget == kPlenty));

  int exact_moments = 0;
  int wrong_moments = 0;
  const auto compare = [&](const Event& event, const Model& model) {
    const Mark& now = model.now();
    if (now.position == 0 || !window.Contains(now.time_ns)) return true;
    const bool is_exact = std::ranges::any_of(
        log.exact, [&](const auto& span) { return span.Contains(now.time_ns); });
    const bool is_right =
        is_exact ? HeldIn(log, now.time_ns) == HeldIn(model.FindDevice(0)->Snapshot(now))
                 : budget != kPlenty && now.position != kLandmark;
    exact_moments += is_exact ? 1 : 0;
    wrong_moments += is_right && event.time_ns > now.time_ns ? 0 : 1;
    return true;
  };
  REQUIRE(Replay(reading, compare).ok());
  CHECK(wrong_moments == 0);
  CHECK(exact_moments > 100);
}

TEST_CASE("A reading that nobody waits for stops early") {
  Events events;
  for (int i = 0; i < 40'000; ++i) events.Alloc(kMiB, 512).Free(kMiB);
  StrictClock clock(events, [] { return true; });
  CHECK(absl::IsCancelled(Replay({clock, events.symbols}).status()));
}

}  // namespace
}  // namespace vramshim
