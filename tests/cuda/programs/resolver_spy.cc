// Preloaded ahead of the shim, this prints what the resolver hands to a runtime:
// "handed NAME VERSION FILE", on standard error.
#include <dlfcn.h>

#include <cstdint>
#include <cstdio>
#include <string_view>

#include "tests/cuda/programs/module_of.h"

namespace {

int (*resolve)(const char*, void**, int, uint64_t, void*);

int Spy(const char* name, void** out, int version, uint64_t flags, void* status);

void* StandInFor(void* resolver) {
  resolve = reinterpret_cast<decltype(resolve)>(resolver);
  return reinterpret_cast<void*>(Spy);
}

int Spy(const char* name, void** out, int version, uint64_t flags, void* status) {
  const int result = resolve(name, out, version, flags, status);
  if (result != 0 || *out == nullptr) return result;
  std::fprintf(stderr, "handed %s %d %s\n", name, version, vramshim::testing::ModuleOf(*out));
  if (std::string_view(name) == "cuGetProcAddress" && version >= 12000) *out = StandInFor(*out);
  return result;
}

}  // namespace

extern "C" void* dlsym(void* handle, const char* name) noexcept {
  using Dlsym = void* (*)(void*, const char*);
  const auto libc = reinterpret_cast<Dlsym>(dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5"));
  void* const found = reinterpret_cast<Dlsym>(libc(RTLD_NEXT, "dlsym"))(handle, name);
  return std::string_view(name) == "cuGetProcAddress_v2" ? StandInFor(found) : found;
}
