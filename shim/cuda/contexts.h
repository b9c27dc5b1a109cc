// A new context starts the recording. One that ends takes its allocations with it, though not
// virtual or stream-ordered memory, which belongs to no context.
#pragma once

#include <cuda.h>

#include <cstdint>
#include <optional>

#include "shim/cuda/allocations.h"
#include "shim/cuda/call.h"

namespace vramshim::shim::cuda {

// Committed before the call, as another thread may be given the same handle or addresses before it
// returns, and cancelled if it fails.
class PendingContextEnd {
 public:
  PendingContextEnd(const Call& call, const Context& context, uint64_t last_serial = UINT64_MAX);
  void Finish(const Call& call);

 private:
  Context context_;
  std::optional<recorder::Origin> origin_;  // If a context was ended.
  KeyedList<Allocation> freed_;
};

// For a call that may end a primary context. Only the driver knows whether it does, so these frees
// are written after the call.
class PendingPrimaryRelease {
 public:
  PendingPrimaryRelease();
  void Finish(const Call& call) const;

 private:
  uint64_t last_serial_ = 0;
};

void CtxCreate(const Call& call, CUcontext* out, unsigned flags, CUdevice device);
void CtxCreateV3(const Call& call, CUcontext* out, void* affinities, int count, unsigned flags,
                 CUdevice device);
void CtxCreateV4(const Call& call, CUcontext* out, void* parameters, unsigned flags,
                 CUdevice device);
PendingContextEnd CtxDestroy(const Call& call, CUcontext handle);
void CtxAttach(const Call& call, CUcontext* out);
PendingContextEnd CtxDetach(const Call& call, CUcontext handle);

void PrimaryRetain(const Call& call, CUcontext* out, CUdevice device);
PendingPrimaryRelease PrimaryRelease(const Call& call);
PendingContextEnd PrimaryReset(const Call& call, CUdevice device);
// A green context is a share of the primary one, which it retains.
void GreenCtxCreate(const Call& call, void* out, void* resources, CUdevice device);

}  // namespace vramshim::shim::cuda
