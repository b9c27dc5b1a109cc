// Both ABIs of cuGetProcAddress, through which every CUDA runtime finds the driver's functions.
#pragma once

#include <cuda.h>

#include "shim/cuda/real_call.h"

namespace vramshim::shim::cuda {

CUresult GetProcAddress(Real<const char*, void**, int, cuuint64_t>& real, const char* name,
                        void** out, int version, cuuint64_t flags);
CUresult GetProcAddressV2(Real<const char*, void**, int, cuuint64_t, void*>& real, const char* name,
                          void** out, int version, cuuint64_t flags, void* status);

}  // namespace vramshim::shim::cuda
