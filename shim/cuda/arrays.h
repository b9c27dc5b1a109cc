// CUDA arrays. The driver does not tell their size, so it is worked out from their shape.
#pragma once

#include <cuda.h>

#include <cstdint>

#include "shim/cuda/call.h"
#include "shim/cuda/memory.h"

namespace vramshim::shim::cuda {

struct ArrayShape {
  uint64_t width = 0, height = 0, depth = 0;
  uint64_t element_bits = 0;
  unsigned flags = 0;  // The same in both layers.
  unsigned levels = 1;
};

void RecordArray(const Call& call, uint64_t handle, const ArrayShape& shape);

void ArrayCreate(const Call& call, CUarray* out, const CUDA_ARRAY_DESCRIPTOR* shape);
void Array3DCreate(const Call& call, CUarray* out, const CUDA_ARRAY3D_DESCRIPTOR* shape);
void MipmappedArrayCreate(const Call& call, CUmipmappedArray* out,
                          const CUDA_ARRAY3D_DESCRIPTOR* shape, unsigned levels);
PendingFree ArrayDestroy(const Call& call, void* handle);

}  // namespace vramshim::shim::cuda
