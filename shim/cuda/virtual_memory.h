// The virtual memory calls, behind PyTorch's expandable segments and NCCL's buffers. The calling
// thread may have no context.
#pragma once

#include <cuda.h>

#include <cstddef>

#include "shim/cuda/real_call.h"

namespace vramshim::shim::cuda {

using Handle = CUmemGenericAllocationHandle;
using Flags = unsigned long long;  // NOLINT(google-runtime-int): the driver's type.

CUresult MemCreate(Real<Handle*, size_t, const CUmemAllocationProp*, Flags>& real, Handle* out,
                   size_t size, const CUmemAllocationProp* properties, Flags flags);
CUresult MemRelease(Real<Handle>& real, Handle handle);
CUresult MemRetain(Real<Handle*, void*>& real, Handle* out, void* address);
CUresult MemMap(Real<CUdeviceptr, size_t, size_t, Handle, Flags>& real, CUdeviceptr address,
                size_t size, size_t offset, Handle handle, Flags flags);
CUresult MemUnmap(Real<CUdeviceptr, size_t>& real, CUdeviceptr address, size_t size);

}  // namespace vramshim::shim::cuda
