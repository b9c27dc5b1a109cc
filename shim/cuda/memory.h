// The steps that every allocation and free goes through, in either layer, and the driver's handlers
// for linear, pitched, managed and pinned memory.
#pragma once

#include <cuda.h>

#include <cstddef>
#include <cstdint>
#include <optional>

#include "shim/cuda/allocations.h"
#include "shim/cuda/call.h"

namespace vramshim::shim::cuda {

// Saturates, since a request that fails may be absurd.
inline uint64_t Times(uint64_t a, uint64_t b) {
  uint64_t product = 0;
  return __builtin_mul_overflow(a, b, &product) ? INT64_MAX : product;
}

// After the call, whether or not it succeeded. `key` is zero if it gave no memory. A runtime's call
// is recorded as such, and its memory only if no driver call was seen beneath.
void RecordAllocation(const Call& call, uint64_t key, const Allocation& allocation);

// The same, for memory that belongs to the thread's current context.
void RecordOwned(const Call& call, uint64_t key, format::Family family, uint64_t size);

// A free is committed before the call, and cancelled if that fails.
class PendingFree {
 public:
  // `is_captured`: the call only makes a graph node.
  PendingFree(const Call& call, uint64_t key, bool is_captured = false);
  void Finish(const Call& call);

 private:
  uint64_t key_ = 0;  // Zero if there is nothing to record.
  recorder::Origin origin_;
  std::optional<Allocation> known_;
  bool is_committed_ = false;
};

void MemAlloc(const Call& call, CUdeviceptr* out, size_t size);
void MemAllocPitch(const Call& call, CUdeviceptr* out, size_t* pitch, size_t width, size_t height);
void MemAllocManaged(const Call& call, CUdeviceptr* out, size_t size);
PendingFree MemFree(const Call& call, CUdeviceptr address);

void HostAlloc(const Call& call, void** out, size_t size);
void HostRegister(const Call& call, void* address, size_t size);
PendingFree HostFree(const Call& call, void* address);

}  // namespace vramshim::shim::cuda
