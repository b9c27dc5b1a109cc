// Walks the calling thread's native stack. It allocates nothing and reads only memory that it has
// checked, so missing or wrong unwind information merely ends the walk. May change errno.
#pragma once

#include <cstdint>
#include <optional>

#include "shim/native/frame_rule.h"
#include "shim/native/module.h"

namespace vramshim::shim::native {

#if defined(__x86_64__)
inline constexpr bool kCanUnwind = true;
#else
inline constexpr bool kCanUnwind = false;
#endif

class Unwinder {
 public:
  // Starts at the function that makes it, which must not return while it is in use.
  [[gnu::always_inline]] Unwinder() {
#if defined(__x86_64__)
    asm volatile("mov %%rbp, %0; mov %%rsp, %1; lea 0(%%rip), %2"
                 : "=a"(frame_pointer_), "=c"(stack_pointer_), "=d"(instruction_));
#endif
    module_ = Module::At(instruction_);
  }

  // Moves to the caller. False if there is none, or it cannot be found.
  bool Step();

  // An address within the call.
  uintptr_t instruction() const { return instruction_; }
  // Valid after a Step that succeeded.
  const Module& module() const { return *module_; }

 private:
  std::optional<uintptr_t> Locate(Base base, int64_t offset, uintptr_t cfa) const;
  std::optional<uintptr_t> Load(std::optional<uintptr_t> address);

  uintptr_t instruction_ = 0;
  uintptr_t stack_pointer_ = 0;
  uintptr_t frame_pointer_ = 0;  // Zero if unknown.
  uintptr_t readable_page_ = 0;
  std::optional<Module> module_;
};

}  // namespace vramshim::shim::native
