// The driver functions that are hooked: one row for each ABI whose signature is known.
#pragma once

#include <span>
#include <string_view>

namespace vramshim::shim::cuda {

struct Hook {
  std::string_view name;    // What cuGetProcAddress calls it,
  int version;              // from this CUDA version on.
  std::string_view symbol;  // What the driver exports it as.
  void* (*wrap)(void* real);

  // Whether this is the twin whose default stream is per thread.
  bool is_per_thread() const { return symbol.ends_with("_ptsz") || symbol.ends_with("_ptds"); }
};

// The rows of one name rise in version.
std::span<const Hook> Hooks();

bool IsRuntimeHook(std::string_view symbol);

}  // namespace vramshim::shim::cuda
