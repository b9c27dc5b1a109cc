// cudaMalloc and cudaFree. A process can hold several runtimes, so `caller` picks the real one.
#pragma once

#include <driver_types.h>

#include <cstddef>

namespace vramshim::shim::cuda {

cudaError_t RuntimeMalloc(const char* symbol, const void* caller, void** out, size_t size);
cudaError_t RuntimeFree(const char* symbol, const void* caller, void* pointer);

}  // namespace vramshim::shim::cuda
