// A driver in which CUDA 14 has given cuMemAlloc another signature.
#include <cstdint>
#include <string_view>

namespace {

int Allocate(uint64_t*, uint64_t) { return 1; }
int AllocateWithOptions(uint64_t*, const void*, uint64_t) { return 2; }

}  // namespace

extern "C" {

int cuMemAlloc_v3(uint64_t* out, const void* options, uint64_t size) {
  return AllocateWithOptions(out, options, size);
}

int cuDevicePrimaryCtxRetain(void**, int) { return 0; }

int cuGetProcAddress_v2(const char* name, void** out, int version, uint64_t, void*) {
  *out = nullptr;
  if (std::string_view(name) != "cuMemAlloc") return 0;
  *out = version < 14000 ? reinterpret_cast<void*>(Allocate)
                         : reinterpret_cast<void*>(AllocateWithOptions);
  return 0;
}

}  // extern "C"
