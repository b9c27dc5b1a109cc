// cuMemAlloc and cuMemFree.
#pragma once

#include <cuda.h>

#include <cstddef>

#include "shim/cuda/real_call.h"

namespace vramshim::shim::cuda {

CUresult MemAlloc(Real<CUdeviceptr*, size_t>& real, CUdeviceptr* out, size_t size);
CUresult MemFree(Real<CUdeviceptr>& real, CUdeviceptr address);

}  // namespace vramshim::shim::cuda
