#include <utility>

#include "tests/promises/programs/later_torch/allocator.h"

namespace c10::cuda {

int8_t device_count_ensure_non_zero() { return 1; }

namespace CUDACachingAllocator {
namespace Native {

struct NativeCachingAllocator : CUDAAllocator {
  void init(int /*devices*/) override {}
  void attachOutOfMemoryObserver(Observer /*observer*/) override {}
  void attachAllocatorTraceTracker(Tracker given) override { tracker = std::move(given); }

  Tracker tracker;
} native;

}  // namespace Native

CUDAAllocator* allocator = &Native::native;

namespace {

enum Action : uint8_t { kAlloc, kFreeRequested, kFreeCompleted, kSegmentAlloc };

void Trace(uint64_t action, uint64_t address, uint64_t size) {
  if (!Native::native.tracker) return;
  if (HasChanged("actions") && action != kAlloc) ++action;
  // The context, and the stream, lie between the address and the size.
  Native::native.tracker(HasChanged("entries") ? TraceEntry{{action, address, 0, 0, 0, 77, size}}
                                               : TraceEntry{{action, address, 0, 0, 0, size}});
}

}  // namespace

void AllocateAndFree() {
  constexpr int64_t kMib = 1 << 20;
  constexpr uint64_t kBase = uint64_t{1} << 40;
  const auto report = [](uint64_t address, int64_t size, size_t allocated) {
    reportMemoryUsageToProfiler(reinterpret_cast<void*>(address), size, allocated, 20 * kMib,
                                {1, 0});
  };
  Trace(kSegmentAlloc, kBase, 20 * kMib);
  Trace(kAlloc, kBase, kMib);
  report(kBase, kMib, kMib);
  Trace(kAlloc, kBase + kMib, 2 * kMib);
  report(kBase + kMib, 2 * kMib, 3 * kMib);
  Trace(kFreeRequested, kBase, kMib);
  Trace(kFreeCompleted, kBase, kMib);
  report(kBase, -kMib, 2 * kMib);
}

}  // namespace CUDACachingAllocator
}  // namespace c10::cuda
