// Stream-ordered allocation. The calls show only requests, so the driver is asked what each pool
// holds whenever that may have changed.
#pragma once

#include <cuda.h>

#include <cstddef>
#include <cstdint>
#include <optional>

#include "shim/cuda/call.h"
#include "shim/cuda/memory.h"

namespace vramshim::shim::cuda {

// Costs one atomic load until a pool has been used.
void MeasurePools();

// `pool` is null for the stream's own.
void RecordPooled(const Call& call, uint64_t address, uint64_t size, CUmemoryPool pool,
                  CUstream stream);

struct Pool {
  uint8_t device;
  uint64_t reserved = 0;
  uint64_t reading = 0;  // The number of the question that `reserved` answers.
  int askers = 0;        // Threads that are asking about it now.
  bool is_closing = false;
};

class PendingPoolEnd {
 public:
  explicit PendingPoolEnd(CUmemoryPool handle);
  void Finish(const Call& call);

 private:
  CUmemoryPool handle_;
  std::optional<Pool> ended_;
};

void MemAllocAsync(const Call& call, CUdeviceptr* out, size_t size, CUstream stream);
void MemAllocFromPoolAsync(const Call& call, CUdeviceptr* out, size_t size, CUmemoryPool pool,
                           CUstream stream);
PendingFree MemFreeAsync(const Call& call, CUdeviceptr address, CUstream stream);

void PoolCreate(const Call& call, CUmemoryPool* out, const CUmemPoolProps* properties);
PendingPoolEnd PoolDestroy(const Call& call, CUmemoryPool pool);
void PoolsMayHaveShrunk(const Call& call);

}  // namespace vramshim::shim::cuda
