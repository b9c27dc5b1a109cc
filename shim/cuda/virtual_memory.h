// The virtual memory calls, behind PyTorch's expandable segments and NCCL's buffers. The calling
// thread may have no context.
#pragma once

#include <cuda.h>

#include <cstddef>
#include <cstdint>
#include <optional>

#include "shim/cuda/call.h"
#include "shim/cuda/virtual_allocations.h"

namespace vramshim::shim::cuda {

using Handle = CUmemGenericAllocationHandle;

class PendingRelease {
 public:
  PendingRelease(const Call& call, Handle handle);
  void Finish(const Call& call);

 private:
  Handle handle_;
  std::optional<recorder::Origin> origin_;  // If it is being recorded.
  PhysicalMemory memory_;
};

class PendingUnmap {
 public:
  PendingUnmap(const Call& call, uint64_t address, uint64_t size);
  void Finish(const Call& call);

 private:
  uint64_t address_;
  uint64_t size_;
  std::optional<recorder::Origin> origin_;
  KeyedList<Mapping> ended_;
};

void MemCreate(const Call& call, Handle* out, size_t size, const CUmemAllocationProp* properties);
PendingRelease MemRelease(const Call& call, Handle handle);
void MemRetain(const Call& call, Handle* out, void* address);
void MemMap(const Call& call, CUdeviceptr address, size_t size, size_t offset, Handle handle);
PendingUnmap MemUnmap(const Call& call, CUdeviceptr address, size_t size);

}  // namespace vramshim::shim::cuda
