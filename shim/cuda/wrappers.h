// Turns a handler into functions with the driver's own signature.
#pragma once

#include <cuda.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <utility>

#include "shim/cuda/events.h"
#include "shim/cuda/real_call.h"
#include "shim/system/loader.h"
#include "shim/system/sampler.h"
#include "shim/system/settings.h"

namespace vramshim::shim::cuda {

template <auto kHandler>
class Wrappers;

// One name can have several real functions: dlsym's, the resolver's, another preload's. Each gets
// a slot and a wrapper of its own, and all routes to it share that wrapper. So a library that
// patches the function it was given (UCX does) still sees every call.
template <typename... Args, CUresult (*kHandler)(Real<Args...>&, Args...)>
class Wrappers<kHandler> {
 public:
  // Null if the slots have run out.
  static void* Wrap(void* real) {
    if (IsInThisLibrary(real)) return real;
    static constexpr auto kWrappers = []<size_t... kSlot>(std::index_sequence<kSlot...>) {
      return std::array<Function, kSlots>{&Enter<kSlot>...};
    }(std::make_index_sequence<kSlots>());
    for (size_t slot = 0; slot < kSlots; ++slot) {
      void* held = nullptr;
      if (reals_[slot].compare_exchange_strong(held, real) || held == real) {
        return reinterpret_cast<void*>(kWrappers[slot]);
      }
    }
    return nullptr;
  }

  // The body of an exported symbol.
  static CUresult Forward(const char* symbol, const void* caller, Args... args) {
    void* const real = FindNext(symbol, caller);
    if (real == nullptr) return CUDA_ERROR_SHARED_OBJECT_SYMBOL_NOT_FOUND;
    if (Disabled()) return reinterpret_cast<Function>(real)(args...);
    void* const wrapper = Wrap(real);
    return wrapper == nullptr ? Run(real, args...) : reinterpret_cast<Function>(wrapper)(args...);
  }

 private:
  using Function = CUresult (*)(Args...);
  static constexpr size_t kSlots = 8;

  [[gnu::noinline]] static CUresult Run(void* real, Args... args) {
    const auto function = reinterpret_cast<Function>(real);
    // Another preload beneath us may come back through a second wrapper: it is the same call.
    if (this_thread.is_in_driver_hook) return function(args...);
    const MemoryCall in_flight;
    Real<Args...> call(function);
    this_thread.is_in_driver_hook = true;
    const CUresult result = kHandler(call, args...);
    this_thread.is_in_driver_hook = false;
    return result;
  }

  template <size_t kSlot>
  static CUresult Enter(Args... args) {
    return Run(reals_[kSlot].load(std::memory_order_relaxed), args...);
  }

  static inline constinit std::atomic<void*> reals_[kSlots] = {};
};

}  // namespace vramshim::shim::cuda
