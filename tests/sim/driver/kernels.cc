// Code and launches. Any image loads, takes no memory and has any kernel; kernels do nothing.

#include "tests/sim/driver/streams.h"

struct CUmod_st {};
struct CUlib_st {};
struct CUfunc_st {};

namespace vramshim::sim {
extern "C" {

CUresult cuModuleLoadData(CUmodule* module, const void*) {
  GPUSIM_ENTER_CONTEXT();
  *module = &Global<CUmod_st>();
  return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule) { return CUDA_SUCCESS; }

CUresult cuLibraryLoadData(CUlibrary* library, const void*, CUjit_option*, void**, unsigned,
                           CUlibraryOption*, void**, unsigned) {
  GPUSIM_ENTER();
  *library = &Global<CUlib_st>();
  return CUDA_SUCCESS;
}

CUresult cuLibraryUnload(CUlibrary) { return CUDA_SUCCESS; }

CUresult cuModuleGetFunction(CUfunction* function, CUmodule, const char*) {
  *function = &Global<CUfunc_st>();
  return CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction, CUfunction_attribute, int) { return CUDA_SUCCESS; }

// Callers divide by this.
CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, CUfunction, int, size_t) {
  *blocks = 2;
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                        unsigned, CUstream stream, void**, void**) {
  return Enqueue(stream, [] {});
}

CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void* data) {
  return Enqueue(stream, [=] { function(data); });
}

}  // extern "C"
}  // namespace vramshim::sim
