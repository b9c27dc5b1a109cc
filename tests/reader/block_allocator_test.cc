#include "reader/allocator/block_allocator.h"

#include <catch2/catch_test_macros.hpp>
#include <utility>

namespace vramshim {
namespace {

constexpr uint64_t kMiB = AllocatorRules::kMiB;

class SmallDevice : public BlockAllocator::Driver {
 public:
  std::optional<uint64_t> AllocateSegment(uint64_t size, BlockAllocator::Arena /*arena*/) override {
    if (size > room) return std::nullopt;
    room -= size;
    return std::exchange(next_, next_ + size);
  }
  void FreeSegment(uint64_t /*address*/, uint64_t size, BlockAllocator::Arena /*arena*/) override {
    room += size;
  }

  uint64_t room = 100 * kMiB;

 private:
  uint64_t next_ = 0;
};

TEST_CASE("the block allocator fits best, splits, merges, and gives back only whole segments") {
  SmallDevice device;
  BlockAllocator allocator({}, device);
  const auto take = [&](uint64_t size) { return allocator.Allocate(size, {}).value(); };
  const auto first = take(8 * kMiB);
  const auto second = take(2 * kMiB);
  const auto third = take(4 * kMiB);
  const auto pin = take((5 * kMiB) + 1);
  CHECK(pin.size == 6 * kMiB);  // A rest of 1 MiB or less is not split off.
  CHECK(allocator.reserved() == 20 * kMiB);

  allocator.Free(first.handle);
  allocator.Free(third.handle);
  const auto best = take(2 * kMiB);
  CHECK(best.address == third.address);
  allocator.Free(best.handle);
  allocator.Free(second.handle);
  const auto merged = take(14 * kMiB);
  CHECK(merged.address == first.address);
  allocator.Free(merged.handle);

  CHECK(take(1).address == 20 * kMiB);  // Small blocks have segments of their own,
  const auto other = allocator.Allocate(2 * kMiB, {.stream = 7}).value();  // and so have streams.
  CHECK(other.address == 22 * kMiB);
  allocator.Free(other.handle);
  CHECK_FALSE(allocator.Allocate(80 * kMiB, {}));
  CHECK(allocator.reserved() == 22 * kMiB);
  allocator.Free(pin.handle);
  CHECK(take(80 * kMiB).size == 80 * kMiB);
  CHECK(allocator.allocated() == (80 * kMiB) + 512);
  CHECK(device.room == 18 * kMiB);
}

}  // namespace
}  // namespace vramshim
