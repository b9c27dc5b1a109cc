// Turns a handler (see call.h) into functions with the real one's signature.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstddef>
#include <optional>
#include <tuple>
#include <utility>

#include "shim/cuda/call.h"
#include "shim/cuda/events.h"
#include "shim/system/loader.h"
#include "shim/system/sampler.h"
#include "shim/system/settings.h"

namespace vramshim::shim::cuda {

// An exported symbol, as a template argument.
template <size_t kSize>
struct Symbol {
  consteval Symbol(const char (&literal)[kSize]) { std::copy_n(literal, kSize, text); }
  constexpr std::string_view view() const { return {text, kSize - 1}; }
  char text[kSize];
};

// A function's ABIs are exported under its name plus "_v2", "_ptsz" and so on.
constexpr std::string_view WithoutSuffixes(std::string_view symbol) {
  return {symbol.data(), std::min(symbol.find('_'), symbol.size())};
}

constexpr bool IsPerThread(std::string_view symbol) { return symbol.ends_with("_ptsz"); }

template <typename Pending, typename... Wanted, typename... Args>
Pending WithLeadingArguments(Pending (*handler)(const Call&, Wanted...), const Call& call,
                             const Args&... args) {
  return [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
    return handler(call, std::get<kIndex>(std::tie(args...))...);
  }(std::index_sequence_for<Wanted...>());
}

template <Symbol kSymbol, typename Function, auto kHandler>
class Wrappers;

// One driver function can have several real ones: dlsym's, the resolver's, another preload's. Each
// gets a slot and a wrapper of its own, and all routes to it share that wrapper. So a library that
// patches the function it was given (UCX does) still sees every call.
template <Symbol kSymbol, typename Returned, typename... Args, auto kHandler>
class Wrappers<kSymbol, Returned (*)(Args...), kHandler> {
 public:
  using Result = Returned;
  template <size_t kIndex>
  using Argument = std::tuple_element_t<kIndex, std::tuple<Args...>>;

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

  // The body of the exported symbol. A process can hold several runtimes, so `caller` picks one.
  static Result Forward(const void* caller, Args... args) {
    void* const real = FindNext(kSymbol.text, caller);
    if (real == nullptr) return static_cast<Result>(kSymbolNotFound);
    if (Disabled()) return reinterpret_cast<Function>(real)(args...);
    if constexpr (!kIsRuntime) {
      if (void* const wrapper = Wrap(real)) return reinterpret_cast<Function>(wrapper)(args...);
    }
    return Run(args..., real);
  }

 private:
  using Function = Result (*)(Args...);
  static constexpr size_t kSlots = 6;
  static constexpr int kSymbolNotFound = 302;  // In both layers.
  static constexpr std::string_view kName = WithoutSuffixes(kSymbol.view());
  static constexpr bool kIsRuntime = kName.starts_with("cuda");
  // A job spends much of its time in these, and they seldom change memory.
  static constexpr bool kIsRoutine = kName.ends_with("Synchronize") || kName == "cuGraphLaunch";

  [[gnu::noinline]] static Result Run(Args... args, void* real) {
    const auto function = reinterpret_cast<Function>(real);
    bool& is_in_hook = kIsRuntime ? this_thread.is_in_runtime_hook : this_thread.is_in_driver_hook;
    // Another preload beneath us may come back through a second wrapper: it is the same call.
    if (is_in_hook || this_thread.is_in_driver_hook) return function(args...);
    std::optional<MemoryCall> in_flight;
    if (!kIsRoutine) in_flight.emplace();
    is_in_hook = true;
    if (kIsRuntime) this_thread.saw_driver_call = false;

    Call call{kName, IsPerThread(kSymbol.view()), kIsRuntime, real};
    int program_errno = errno;
    const auto call_real = [&] {
      errno = program_errno;
      call.result = function(args...);
      program_errno = errno;
    };
    if constexpr (std::is_void_v<decltype(WithLeadingArguments(kHandler, call, args...))>) {
      call_real();
      WithLeadingArguments(kHandler, call, args...);
    } else {
      auto pending = WithLeadingArguments(kHandler, call, args...);
      call_real();
      pending.Finish(call);
    }
    is_in_hook = false;
    errno = program_errno;
    return static_cast<Result>(call.result);
  }

  // Aligned, so that a patcher's jump fits without reaching the next one.
  template <size_t kSlot>
  [[gnu::aligned(16)]] static Result Enter(Args... args) {
    return Run(args..., reals_[kSlot].load(std::memory_order_relaxed));
  }

  static inline constinit std::atomic<void*> reals_[kSlots] = {};
};

}  // namespace vramshim::shim::cuda
