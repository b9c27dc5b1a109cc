#pragma once

#include <dlfcn.h>

#include <cstring>

namespace vramshim::testing {

// The name of the file that holds an address.
inline const char* ModuleOf(const void* address) {
  Dl_info info;
  if (address == nullptr || dladdr(address, &info) == 0) return "null";
  const char* const slash = std::strrchr(info.dli_fname, '/');
  return slash == nullptr ? info.dli_fname : slash + 1;
}

}  // namespace vramshim::testing
