#include "reader/analysis/views/timeline.h"

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <random>

#include "tests/reader/events.h"

namespace vramshim::testing {
namespace {

constexpr int64_t kMs = 1'000'000;

TEST_CASE("a timeline's buckets hold the true extremes, whatever the window and the length") {
  std::mt19937_64 random(5);
  for (int round = 0; round < 40; ++round) {
    Events events;
    std::vector<Level> truth;
    std::vector<uint64_t> sizes;
    uint64_t total = 0;
    for (int i = 0; i < 150; ++i) {
      const int64_t time_ns = events.next.time_ns;
      if (sizes.empty() || random() % 2 == 0) {
        total += sizes.emplace_back(1 + (random() % kMiB));
        events.Alloc(sizes.size() * kGiB, sizes.back());
      } else {
        events.Free(sizes.size() * kGiB);
        total -= sizes.back();
        sizes.pop_back();
      }
      truth.push_back({time_ns, total});
      events.Wait(static_cast<int64_t>(random() % 20 == 0 ? 90 * kMs : random() % kMs));
    }
    if (round % 2 == 0) events.process.duration_ns = 0;  // As if it had only just begun.
    TimelineRequest request{.max_buckets = 1 + (random() % 50)};
    if (round % 4 < 2) request.elapsed_ns = {40 * kMs, 140 * kMs};

    const Timeline timeline = BuildTimeline(events.reading(), request).value();
    const Series& series = timeline.devices.at(0)[Gauge::kAllocated];
    REQUIRE(series.size() <= request.max_buckets);
    REQUIRE(timeline.end_ns == std::min(request.elapsed_ns.highest, truth.back().elapsed_ns));
    REQUIRE(std::ssize(series) == ((timeline.end_ns - timeline.begin_ns) / timeline.bucket_ns) + 1);
    int64_t begin_ns = timeline.begin_ns;
    for (const std::optional<Bucket>& bucket : series) {
      std::vector<uint64_t> seen = {0};
      for (const Level& level : truth) {
        if (level.elapsed_ns < begin_ns) seen.clear();
        if (level.elapsed_ns <= std::min(begin_ns + timeline.bucket_ns - 1, timeline.end_ns)) {
          seen.push_back(level.bytes);
        }
      }
      REQUIRE(bucket.value().lowest.bytes == std::ranges::min(seen));
      REQUIRE(bucket.value().highest.bytes == std::ranges::max(seen));
      REQUIRE(bucket.value().last.bytes == seen.back());
      begin_ns += timeline.bucket_ns;
    }
  }
}

TEST_CASE("a timeline leaves unknown what was not measured, or not yet") {
  Events events;
  events.DriverAlloc(kGiB, 100).Step().Wait(8 * kMs).Add(format::DeviceSample{.used = 700});
  const Timeline timeline = BuildTimeline(events.reading(), {.max_buckets = 3}).value();
  const DeviceTimeline& device = timeline.devices.at(0);
  CHECK(timeline.bucket_ns == 5 * kMs);
  CHECK(timeline.steps == std::vector<uint32_t>{1, 1, 1});
  CHECK(device[Gauge::kAllocated].empty());
  CHECK(device[Gauge::kReserved].empty());
  CHECK(device[Gauge::kDriver].at(1).value().lowest.bytes == 100);
  CHECK_FALSE(device[Gauge::kDeviceUsed].at(1));
  CHECK(device[Gauge::kDeviceUsed].at(2).value().lowest.bytes == 700);
  CHECK(BuildTimeline(events.reading(), {.device = 1}).value().devices.empty());
}

}  // namespace
}  // namespace vramshim::testing
