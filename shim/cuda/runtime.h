// The handlers of cudaMalloc and its kin, where their arguments differ from the driver's.
#pragma once

#include <driver_types.h>

#include <cstddef>

#include "shim/cuda/call.h"
#include "shim/cuda/memory.h"

namespace vramshim::shim::cuda {

void RuntimeMalloc(const Call& call, void** out, size_t size);
void RuntimeMallocPitch(const Call& call, void** out, size_t* pitch, size_t width, size_t height);
void RuntimeMalloc3D(const Call& call, cudaPitchedPtr* out, cudaExtent extent);
void RuntimeMallocManaged(const Call& call, void** out, size_t size);
PendingFree RuntimeFree(const Call& call, void* address);

void RuntimeMallocArray(const Call& call, cudaArray_t* out, const cudaChannelFormatDesc* element,
                        size_t width, size_t height, unsigned flags);
void RuntimeMalloc3DArray(const Call& call, cudaArray_t* out, const cudaChannelFormatDesc* element,
                          cudaExtent extent, unsigned flags);
void RuntimeMallocMipmappedArray(const Call& call, cudaMipmappedArray_t* out,
                                 const cudaChannelFormatDesc* element, cudaExtent extent,
                                 unsigned levels, unsigned flags);

void RuntimeMallocAsync(const Call& call, void** out, size_t size, cudaStream_t stream);
void RuntimeMallocFromPoolAsync(const Call& call, void** out, size_t size, cudaMemPool_t pool,
                                cudaStream_t stream);
PendingFree RuntimeFreeAsync(const Call& call, void* address, cudaStream_t stream);

}  // namespace vramshim::shim::cuda
