// The parts of a wrapper that are the same for every hooked library.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstddef>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

#include "shim/cuda/call.h"
#include "shim/system/loader.h"

namespace vramshim::shim::cuda {

// An exported symbol, as a template argument.
template <size_t kSize>
struct Symbol {
  consteval Symbol(const char (&literal)[kSize]) { std::copy_n(literal, kSize, text); }
  constexpr std::string_view view() const { return {text, kSize - 1}; }
  char text[kSize];
};

template <typename Pending, typename... Wanted, typename... Args>
Pending WithLeadingArguments(Pending (*handler)(const Call&, Wanted...), const Call& call,
                             const Args&... args) {
  return [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
    return handler(call, std::get<kIndex>(std::tie(args...))...);
  }(std::index_sequence_for<Wanted...>());
}

// Makes the real call, with its handler (see call.h) around it. The program sees its errno.
template <auto kHandler, typename Result, typename... Args>
Result CallAndHandle(Call call, Result (*function)(Args...), std::type_identity_t<Args>... args) {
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
  errno = program_errno;
  return static_cast<Result>(call.result);
}

// One function can have several real ones: dlsym's, the resolver's, another preload's. Each gets a
// slot and a wrapper of its own, which calls Hook::Run(arguments..., real). All routes to it share
// that wrapper, so a library that patches the function it was given (UCX does) sees every call.
template <typename Hook, typename Returned, typename... Args>
class Slots {
 public:
  using Result = Returned;
  template <size_t kIndex>
  using Argument = std::tuple_element_t<kIndex, std::tuple<Args...>>;

  // Null if the slots have run out.
  static void* Wrap(void* real) {
    if (IsInThisLibrary(real)) return real;
    static constexpr auto kWrappers = []<size_t... kSlot>(std::index_sequence<kSlot...>) {
      return std::array<Result (*)(Args...), kSlots>{&Enter<kSlot>...};
    }(std::make_index_sequence<kSlots>());
    for (size_t slot = 0; slot < kSlots; ++slot) {
      void* held = nullptr;
      if (reals_[slot].compare_exchange_strong(held, real) || held == real) {
        return reinterpret_cast<void*>(kWrappers[slot]);
      }
    }
    return nullptr;
  }

 private:
  static constexpr size_t kSlots = 6;

  // Aligned, so that a patcher's jump fits without reaching the next one.
  template <size_t kSlot>
  [[gnu::aligned(16)]] static Result Enter(Args... args) {
    return Hook::Run(args..., reals_[kSlot].load(std::memory_order_relaxed));
  }

  static inline constinit std::atomic<void*> reals_[kSlots] = {};
};

}  // namespace vramshim::shim::cuda
