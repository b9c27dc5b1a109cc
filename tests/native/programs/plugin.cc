// Built twice. The two have their calls at the same addresses, in frames of different sizes.
#include <cuda.h>

#include <cstddef>

extern "C" int PluginAllocate(size_t size) {
  char frame[FRAME_BYTES];
  asm volatile("" : : "r"(frame) : "memory");
  CUdeviceptr address = 0;
  return cuMemAlloc(&address, size);  // plugin
}
