// A library that uses whichever CUDA runtime it is linked against.
#include <cuda_runtime_api.h>
#include <dlfcn.h>

namespace {

// Keeps the call before it from being a tail call, which would hide this library as the caller.
int Returned(int result) {
  const volatile int kept = result;
  return kept;
}

}  // namespace

extern "C" {

int PluginAllocate(void** out, size_t size) { return Returned(cudaMalloc(out, size)); }
int PluginFree(void* pointer) { return Returned(cudaFree(pointer)); }
int PluginReset() { return cudaDeviceReset(); }
int PluginLastError() { return cudaGetLastError(); }
void PluginLookUp(void* handle, const char* name, void** found) { *found = dlsym(handle, name); }

}  // extern "C"
