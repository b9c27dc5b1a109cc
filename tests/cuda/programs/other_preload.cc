// Another tool's preload. It hooks both layers, and finds the real functions as such tools do.
#include <dlfcn.h>

#include <cstdint>
#include <cstdio>

extern "C" int cuMemAlloc_v2(uint64_t* out, uint64_t size) {
  std::fputs("the other preload saw cuMemAlloc\n", stderr);
  void* const real = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuMemAlloc_v2");
  return reinterpret_cast<decltype(&cuMemAlloc_v2)>(real)(out, size);
}

extern "C" int cudaMalloc(void** out, size_t size) {
  std::fputs("the other preload saw cudaMalloc\n", stderr);
  return reinterpret_cast<decltype(&cudaMalloc)>(dlsym(RTLD_NEXT, "cudaMalloc"))(out, size);
}
