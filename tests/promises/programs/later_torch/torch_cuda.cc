#include "tests/promises/programs/later_torch/allocator.h"

namespace torch::cuda::CUDAPluggableAllocator {

using namespace c10::cuda::CUDACachingAllocator;

struct CUDAPluggableAllocator : CUDAAllocator {
  void init(int devices) override;
  void attachOutOfMemoryObserver(Observer observer) override;
  void attachAllocatorTraceTracker(Tracker tracker) override;
};

// They differ, so that the linker cannot fold them into one.
void CUDAPluggableAllocator::init(int /*devices*/) { std::exit(11); }
void CUDAPluggableAllocator::attachOutOfMemoryObserver(Observer /*observer*/) { std::exit(12); }
void CUDAPluggableAllocator::attachAllocatorTraceTracker(Tracker /*tracker*/) { std::exit(13); }

}  // namespace torch::cuda::CUDAPluggableAllocator
