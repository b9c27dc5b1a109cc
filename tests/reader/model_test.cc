#include <catch2/catch_test_macros.hpp>
#include <map>
#include <random>

#include "tests/reader/events.h"

namespace vramshim::testing {
namespace {

using Extents = std::map<uint64_t, uint64_t>;

template <typename Item>
Extents ExtentsOf(const std::vector<Item>& items) {
  Extents extents;
  for (const Item& item : items) extents[item.address] += item.size;
  return extents;
}

DeviceSnapshot AtEnd(Events& events) {
  const auto model = events.Replayed();
  return model->FindDevice(0)->Snapshot(model->now());
}

TEST_CASE("a block that awaits another stream is neither allocated nor free") {
  Events events;
  events.Segment(0x1000, 4096).Alloc(0x1000, 1024).Alloc(0x1400, 512);
  events.Add(format::BlockFreeRequested{0x1000});
  Usage usage = AtEnd(events).usage;
  CHECK(usage.allocated == 512);
  CHECK(usage.waiting == 1024);
  CHECK(usage.free_cache() == 2560);

  usage = AtEnd(events.Add(format::BlockFreeCompleted{0x1000})).usage;
  CHECK(usage.waiting == 0);
  CHECK(usage.free_cache() == 3584);
}

TEST_CASE("expandable maps merge within a stream, and an unmap cuts them") {
  Events events;
  events.Map(1000, 100).Map(1200, 100).Map(1100, 100).Stream(7).Map(1300, 100);
  CHECK(ExtentsOf(AtEnd(events).segments) == Extents{{1000, 300}, {1300, 100}});
  events.Unmap(1100, 100);
  CHECK(ExtentsOf(AtEnd(events).segments) == Extents{{1000, 100}, {1200, 100}, {1300, 100}});
  CHECK(events.Replayed()->FindDevice(0)->peak_reserved() == 400);
}

TEST_CASE("the peak and the OOMs keep the blocks that were live then") {
  for (int seed = 0; seed < 20; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    Events events;
    Extents live;
    Extents at_peak;
    std::vector<Extents> at_ooms;
    uint64_t total = 0;
    uint64_t peak = 0;
    for (int i = 0; i < 500; ++i) {
      const uint64_t address = (1 + (random() % 24)) * kMiB;
      if (random() % 40 == 0) {
        events.Oom(kGiB);
        at_ooms.push_back(live);
      } else if (const auto freed = live.extract(address)) {
        events.Free(address);
        total -= freed.mapped();
      } else {
        total += live[address] = 512 * (1 + (random() % 9));
        events.Alloc(address, live[address]);
        if (std::exchange(peak, std::max(peak, total)) < total) at_peak = live;
      }
    }
    const auto model = events.Replayed();
    const Device& device = *model->FindDevice(0);
    CHECK(model->doubts().empty());
    CHECK(device.peak_allocated() == peak);
    CHECK(ExtentsOf(device.Snapshot(device.peak()).blocks) == at_peak);
    CHECK(std::ranges::max(device.curve().Sample(0, model->now().time_ns, 10)) == peak);
    REQUIRE(model->failures().size() == at_ooms.size());
    for (size_t i = 0; i < at_ooms.size(); ++i) {
      const auto& state = model->failures()[i].state;
      const size_t from_an_end = std::min(i, at_ooms.size() - 1 - i);
      REQUIRE((state != nullptr) == (from_an_end < FailureLog::kDetailedAtEachEnd));
      if (state) CHECK(ExtentsOf(device.Snapshot(*state).blocks) == at_ooms[i]);
    }
  }
}

TEST_CASE("only failures that reached the program count") {
  Events events;
  events.At("train.py", 5).DriverOom(kGiB);
  SECTION("not one that a retry mended") {
    CHECK(events.DriverAlloc(kGiB, kGiB).Replayed()->failures().empty());
  }
  SECTION("an allocator's attempts and its OOM are one") {
    const auto model = events.DriverOom(kGiB).Oom(kGiB - 512).Replayed();
    REQUIRE(model->failures().size() == 1);
    CHECK(model->failures()[0].requested == kGiB - 512);
  }
  SECTION("one after which the program went on elsewhere") {
    CHECK(events.At("train.py", 9).DriverAlloc(kGiB, kGiB).Replayed()->failures().size() == 1);
  }
  SECTION("another thread's success mends nothing") {
    CHECK(events.Thread(2).DriverAlloc(kGiB, kGiB).Replayed()->failures().size() == 1);
  }
}

TEST_CASE("a free that failed leaves the allocation with its first stack") {
  Events events;
  const StackId first = events.At("a.py", 1).next.stack;
  events.DriverAlloc(kMiB, 100).At("b.py", 2).DriverFree(kMiB);
  const DeviceSnapshot end = AtEnd(events.Add(format::DriverAlloc{kMiB, 100}, format::kRestored));
  CHECK(end.usage.driver == 100);
  CHECK(end.driver_allocations.at(0).origin.stack == first);
}

TEST_CASE("what contradicts the state is a doubt, and the totals still add up") {
  Events events;
  events.Segment(kMiB, kMiB).Alloc(kMiB, 512).Add(format::AllocatorTotals{512, kMiB});
  const Mark before = events.Replayed()->now();
  CHECK(events.Replayed()->doubts().empty());
  SECTION("an unknown block, a doubled one and an absurd one") {
    const auto model = events.Free(5).Alloc(kMiB, 1024).Alloc(7, UINT64_MAX).Replayed();
    CHECK(model->doubts().at(Doubt::kContradiction).count == 3);
    CHECK(model->FindDevice(0)->usage().allocated == 1024);
    CHECK(model->ExactAt(before));
    CHECK_FALSE(model->ExactAt(model->now()));
  }
  SECTION("totals other than the allocator's") {
    CHECK_FALSE(events.Add(format::AllocatorTotals{513, kMiB}).Replayed()->ExactAt(before));
  }
}

}  // namespace
}  // namespace vramshim::testing
