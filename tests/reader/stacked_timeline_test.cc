#include "reader/analysis/views/stacked_timeline.h"

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <map>
#include <random>

#include "reader/analysis/moments/moment.h"
#include "tests/reader/events.h"

namespace vramshim::testing {
namespace {

constexpr int64_t kMs = 1'000'000;
constexpr uint64_t kUnknown = format::kUnknown;

StackedTimeline Stack(Events& events, const StackRequest& request) {
  return StackTimeline(events.reading(), SurveyTimeline(events.reading()).value(), request).value();
}

using Sizes = std::map<std::string, uint64_t>;
Sizes BandsAt(const DeviceStack& device, StackBy by, size_t bucket) {
  Sizes sizes;
  for (const Band& band : Bands(device, by)) {
    if (band.bytes.at(bucket) != 0) sizes[band.key] = band.bytes[bucket];
  }
  return sizes;
}

// Weights, then steps that each make an activation and free it.
void Train(Events& events, uint64_t steps) {
  const std::string module = "/env/site-packages/torch/nn/modules/module.py";
  events.Segment(kGiB, kGiB).At("train.py", 1).Calling(module, 2, "_apply").Alloc(kGiB, 8 * kMiB);
  for (uint64_t step = 1; step <= steps; ++step) {
    events.At("train.py", 5).Calling(module, 9, "_call_impl").Alloc(kGiB + (8 * kMiB), step * kMiB);
    events.Step().Free(kGiB + (8 * kMiB));
  }
}

TEST_CASE("both edges of a stack are true peaks, in any window and after any merging") {
  struct Truth {
    int64_t time_ns;
    uint64_t live, total;
  };
  std::mt19937_64 random(8);
  for (int round = 0; round < 30; ++round) {
    Events events;
    events.Segment(kGiB, kGiB);
    std::vector<Truth> truth = {{0, 0, kGiB}};
    std::vector<uint64_t> blocks;
    uint64_t live = 0;
    uint64_t library = 0;
    for (int i = 0; i < 150; ++i) {
      const int64_t time_ns = events.next.time_ns;
      if (random() % 5 == 0 && library == 0) {
        events.DriverAlloc(9 * kGiB, library = 1 + (random() % kGiB));
      } else if (library != 0) {
        events.DriverFree(9 * kGiB);
        library = 0;
      } else if (blocks.empty() || random() % 2 == 0) {
        live += blocks.emplace_back(1 + (random() % kMiB));
        events.Alloc(kGiB + (blocks.size() * kMiB), blocks.back());
      } else {
        events.Free(kGiB + (blocks.size() * kMiB));
        live -= blocks.back();
        blocks.pop_back();
      }
      truth.push_back({time_ns, live, kGiB + library});
      events.Wait(static_cast<int64_t>(random() % 20 == 0 ? 90 * kMs : random() % kMs));
    }
    StackRequest request{.buckets = 1 + (random() % 90)};
    if (round % 2 == 0) request.elapsed_ns = {40 * kMs, 140 * kMs};
    const TimelineSurvey survey = SurveyTimeline(events.reading()).value();
    StackedTimeline timeline = StackTimeline(events.reading(), survey, request).value();
    REQUIRE(timeline.size() == request.buckets);
    if (round % 3 == 0) timeline = Narrow(timeline, survey, timeline.size() / 4, SIZE_MAX, 7);

    const DeviceStack& device = timeline.devices.at(0);
    for (size_t i = 0; i < timeline.size(); ++i) {
      std::vector<Truth> seen = {{0, 0, 0}};
      for (const Truth& each : truth) {
        if (each.time_ns < timeline.edges_ns[i]) seen.clear();
        if (each.time_ns < timeline.edges_ns[i + 1] + (i + 1 == timeline.size())) {
          seen.push_back(each);
        }
      }
      const StackColumn& column = device.columns[i];
      REQUIRE(column.live == std::ranges::max(seen, {}, &Truth::live).live);
      REQUIRE(column.lowest_live == std::ranges::min(seen, {}, &Truth::live).live);
      REQUIRE(column.total() == std::ranges::max(seen, {}, &Truth::total).total);
      for (const StackBy by : {StackBy::kCategory, StackBy::kOwner}) {
        uint64_t sum = 0;
        for (const auto& [key, bytes] : BandsAt(device, by, i)) sum += bytes;
        REQUIRE(sum == column.total());
      }
    }
  }
}

TEST_CASE("a stack has the rows of the device's account, with the marks and the steps") {
  Events events;
  events.DriverAlloc(kGiB, kGiB);
  events.At("/env/site-packages/faiss/gpu.py", 3).DriverAlloc(5 * kGiB, 64 * kMiB);
  events.Add(format::DeviceSample{0, 3 * kGiB, 5 * kGiB, 8 * kGiB, kGiB + (364 * kMiB),
                                  (2 * kGiB) - (364 * kMiB), kUnknown});
  Train(events, 3);
  events.Oom(9 * kGiB);
  const StackedTimeline timeline = Stack(events, {.buckets = 1});
  const DeviceStack& device = timeline.devices.at(0);
  CHECK(device.capacity == 8 * kGiB);
  CHECK(BandsAt(device, StackBy::kOwner, 0) == Sizes{{"live", 11 * kMiB},
                                                     {"free_cache", kGiB - (11 * kMiB)},
                                                     {"library:faiss", 64 * kMiB},
                                                     {"context", 300 * kMiB},
                                                     {"other_processes", 1684 * kMiB}});
  const StateAtMoment peak = FindState(events.reading(), {Moment::Kind::kPeak}, 0).value();
  CHECK(device.columns[0].categories.bytes == peak.categories->Split(peak.devices.at(0)).bytes);
  CHECK(BandsAt(device, StackBy::kCategory, 0).at("parameter") == 8 * kMiB);
  CHECK(device.columns[0].elapsed_ns == peak.mark.time_ns);
  CHECK(timeline.steps == std::vector<uint32_t>{3});
  REQUIRE(device.marks.size() == 2);
  CHECK(device.marks[0].bytes == 11 * kMiB);
  CHECK(device.marks[1].kind == TimelineMark::Kind::kOom);
  CHECK(device.marks[1].bytes == 9 * kGiB);
}

TEST_CASE("a band is called what the account calls its row") {
  Events events;
  events.Segment(kGiB, kGiB).Alloc(kGiB, kMiB);
  events.Add(format::DeviceSample{0, 2 * kGiB, 6 * kGiB, 8 * kGiB, 2 * kGiB, 0, kUnknown});
  const std::vector<Band> bands =
      Bands(Stack(events, {.buckets = 1}).devices.at(0), StackBy::kOwner);
  REQUIRE(bands.back().kind == RowKind::kContext);
  // The driver was not recorded, so the libraries' memory is in it too.
  CHECK(bands.back().name == "libraries and context");
}

TEST_CASE("by step, a slow step is no wider than a quick one") {
  Events events;
  events.Alloc(kGiB, 1).Wait(900 * kMs).Step().Wait(9 * kMs).Step().Wait(9 * kMs).Step();
  const StackedTimeline timeline = Stack(events, {.buckets = 30, .by_step = true});
  CHECK(std::ranges::count(timeline.steps, 0) == 10);
  CHECK(std::ranges::count(timeline.steps, 1) == 10);
}

TEST_CASE("polled totals stack without categories") {
  Events events;
  events.Add(format::AllocatorSample{100, 300, kUnknown});
  events.Add(format::AllocatorSample{200, 300, kUnknown});
  events.Device(1).Add(format::DeviceSample{0, 700, 300, 1000, kUnknown, kUnknown, kUnknown});
  const StackedTimeline timeline = Stack(events, {.buckets = 2});
  CHECK(BandsAt(timeline.devices.at(0), StackBy::kCategory, 1) ==
        Sizes{{"live", 200}, {"free_cache", 100}});
  CHECK(timeline.devices.at(1).columns[0].detail == StackColumn::Detail::kUnknown);
  CHECK(BandsAt(timeline.devices.at(1), StackBy::kCategory, 1) == Sizes{{"unsplit", 700}});
}

TEST_CASE("what was trimmed away stacks as coarse totals") {
  constexpr auto kBlocks = static_cast<uint64_t>(format::Space::kBlocks);
  Events events;
  events.process.trimmed = true;
  events.Add(format::CurvePoint{kBlocks, 0, 900, 100}).Wait(48 * kMs).Alloc(kGiB, 100);
  events.Add(format::FullDetail{}).Wait(49 * kMs).Alloc(2 * kGiB, 50);
  const DeviceStack device = Stack(events, {.buckets = 5}).devices.at(0);
  CHECK(device.columns[0].detail == StackColumn::Detail::kCoarse);
  CHECK(BandsAt(device, StackBy::kCategory, 1) == Sizes{{"live", 900}});
  CHECK(device.columns[3].detail == StackColumn::Detail::kFull);
  CHECK(device.columns[3].categories.total() == 100);
  CHECK(device.columns[4].live == 150);
}

TEST_CASE("a timeline's buckets tell what their highest figures were for") {
  Events events;
  Train(events, 4);
  events.Wait(30 * kMs).Step();
  const TimelineSurvey survey = SurveyTimeline(events.reading()).value();
  const TimelineRequest request{.max_buckets = 5, .categories = survey.categories.get()};
  const Timeline timeline = BuildTimeline(events.reading(), request).value();
  std::vector<uint64_t> totals;
  for (const std::optional<Bucket>& bucket : timeline.devices.at(0)[Gauge::kAllocated]) {
    REQUIRE(bucket.value().categories != nullptr);
    CHECK((*bucket.value().categories)[Category::kParameter] == 8 * kMiB);
    CHECK(bucket.value().categories->total() == bucket.value().highest.bytes);
    totals.push_back(bucket.value().categories->total() / kMiB);
  }
  CHECK(totals == std::vector<uint64_t>{11, 12, 8, 8, 8});
}

}  // namespace
}  // namespace vramshim::testing
