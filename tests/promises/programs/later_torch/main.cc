#include <cstdio>

#include "tests/promises/programs/later_torch/allocator.h"

int main() {
  c10::cuda::device_count_ensure_non_zero();
  c10::cuda::CUDACachingAllocator::AllocateAndFree();
  std::printf("%d\n", CountGlobalCallbacks());
}
