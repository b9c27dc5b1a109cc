// Another tool's preload, which hooks cuMemAlloc and finds the real one through dlsym.
#include <dlfcn.h>

#include <cstdint>
#include <cstdio>

extern "C" int cuMemAlloc_v2(uint64_t* out, uint64_t size) {
  std::fputs("the other preload saw an allocation\n", stderr);
  void* const real = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuMemAlloc_v2");
  return reinterpret_cast<decltype(&cuMemAlloc_v2)>(real)(out, size);
}
