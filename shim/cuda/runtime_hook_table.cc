#include <cuda_runtime_api.h>

#include <algorithm>

#include "shim/cuda/arrays.h"
#include "shim/cuda/contexts.h"
#include "shim/cuda/exported.h"
#include "shim/cuda/hook_table.h"
#include "shim/cuda/runtime.h"
#include "shim/cuda/wrappers.h"

namespace vramshim::shim::cuda {

#define VRAMSHIM_HOOK(name, twin, handler, arity) \
  VRAMSHIM_EXPORT(Hook_##name##twin, #name #twin, decltype(&::name), handler, arity)
#include "shim/cuda/runtime_hooks.inc"
#undef VRAMSHIM_HOOK

bool IsRuntimeHook(std::string_view symbol) {
  static constexpr std::string_view kSymbols[] = {
#define VRAMSHIM_HOOK(name, twin, handler, arity) std::string_view(#name #twin),
#include "shim/cuda/runtime_hooks.inc"
#undef VRAMSHIM_HOOK
  };
  return std::ranges::count(kSymbols, symbol) != 0;
}

}  // namespace vramshim::shim::cuda
