#include "shim/nccl/hook_table.h"

#include <algorithm>
#include <iterator>
#include <string_view>

#include "common/settings.h"
#include "shim/cuda/exported.h"
#include "shim/cuda/gaps.h"
#include "shim/cuda/wrapping.h"
#include "shim/nccl/api.h"
#include "shim/nccl/calls.h"
#include "shim/system/loader.h"

namespace vramshim::shim::nccl {
namespace {

constinit thread_local bool is_in_hook = false;

}  // namespace

template <cuda::Symbol kSymbol, typename Function, auto kHandler>
class Wrappers;

template <cuda::Symbol kSymbol, typename... Args, auto kHandler>
class Wrappers<kSymbol, int (*)(Args...), kHandler>
    : public cuda::Slots<Wrappers<kSymbol, int (*)(Args...), kHandler>, int, Args...> {
 public:
  static int Forward(const void* caller, Args... args) {
    void* const real = FindNext(kSymbol.text, caller);
    return real == nullptr ? kSystemError : Run(args..., real);
  }

  [[gnu::noinline]] static int Run(Args... args, void* real) {
    const auto function = reinterpret_cast<int (*)(Args...)>(real);
    // NCCL's functions call each other, and those calls may come back here.
    if (is_in_hook || Disabled()) return function(args...);
    is_in_hook = true;
    const int result = cuda::CallAndHandle<kHandler>({.name = kSymbol.view(), .function = real},
                                                     function, args...);
    is_in_hook = false;
    return result;
  }
};

#define VRAMSHIM_HOOK(name, Function, handler, arity) \
  VRAMSHIM_EXPORT(Hook_##name, #name, Function, handler, arity)
#include "shim/nccl/hooks.inc"
#undef VRAMSHIM_HOOK

bool LookUp(void* handle, const char* name, const void* caller, void** found) {
  struct Hook {
    std::string_view symbol;
    void* (*wrap)(void* real);
  };
  static constexpr Hook kHooks[] = {
#define VRAMSHIM_HOOK(name, ...) {#name, &Hook_##name::Wrap},
#include "shim/nccl/hooks.inc"
#undef VRAMSHIM_HOOK
  };
  const Hook* const hook = std::ranges::find(kHooks, name, &Hook::symbol);
  if (hook == std::end(kHooks) || !LookUpPastThisLibrary(handle, name, caller, found)) return false;
  if (*found == nullptr || Disabled()) return true;
  if (void* const wrapper = hook->wrap(*found)) {
    *found = wrapper;
  } else {
    cuda::NoteUnwrappedSymbol(name);
  }
  return true;
}

}  // namespace vramshim::shim::nccl
