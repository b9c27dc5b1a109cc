// As much of PyTorch as the shim attaches to, with the real mangled names. LATER_TORCH says which
// layout this release has changed: "entries", "actions", "callbacks" or "nothing".
#pragma once

#include <cstdint>
#include <cstdlib>
#include <functional>
#include <string_view>

inline bool HasChanged(std::string_view layout) { return std::getenv("LATER_TORCH") == layout; }

namespace c10 {

struct Device {
  int8_t type, index;
};
void reportMemoryUsageToProfiler(void* block, int64_t size, size_t allocated, size_t reserved,
                                 Device device);

namespace cuda {

int8_t device_count_ensure_non_zero();

namespace CUDACachingAllocator {

struct TraceEntry {
  uint64_t words[12];
};
using Tracker = std::function<void(const TraceEntry&)>;
using Observer = std::function<void(int64_t, size_t, size_t, size_t)>;

struct CUDAAllocator {
  virtual void init(int devices) = 0;
  virtual void attachOutOfMemoryObserver(Observer observer) = 0;
  virtual void attachAllocatorTraceTracker(Tracker tracker) = 0;
};

// Makes a segment of 20 MiB with blocks of 1 and 2 MiB, and frees the first.
void AllocateAndFree();

}  // namespace CUDACachingAllocator
}  // namespace cuda
}  // namespace c10

// How many callbacks PyTorch would now run with its operators.
int CountGlobalCallbacks();
