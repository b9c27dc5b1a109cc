#include "common/spare_stack.h"

#include <pthread.h>

#include <cerrno>
#include <csignal>

#include "recorder/pages.h"

// Calls work(argument) with the stack pointer at `top`. musl has no makecontext.
extern "C" void VramshimCallAt(void* argument, void (*work)(void*), void* top);
asm(R"(
  .pushsection .text
  .globl VramshimCallAt
  .hidden VramshimCallAt
  .type VramshimCallAt, %function
  .p2align 4
VramshimCallAt:
  .cfi_startproc
)"
#if defined(__x86_64__)
    R"(
  push %rbp
  .cfi_def_cfa_offset 16
  .cfi_offset %rbp, -16
  mov %rsp, %rbp
  .cfi_def_cfa_register %rbp
  mov %rdx, %rsp
  call *%rsi
  leave
  .cfi_def_cfa %rsp, 8
)"
#else
    R"(
  stp x29, x30, [sp, -16]!
  mov x29, sp
  .cfi_def_cfa x29, 16
  .cfi_offset x29, -16
  .cfi_offset x30, -8
  mov sp, x2
  blr x1
  mov sp, x29
  ldp x29, x30, [sp], 16
  .cfi_def_cfa sp, 0
  .cfi_restore x29
  .cfi_restore x30
)"
#endif
    R"(
  ret
  .cfi_endproc
  .size VramshimCallAt, . - VramshimCallAt
  .popsection
)");

namespace vramshim::shim {

void CallOnSpareStack(void (*work)(void*), void* argument) {
  constexpr size_t kSize = size_t{1} << 20;
  const int saved_errno = errno;
  recorder::Pages<char> stack;
  if (stack.Resize(kSize)) {
    // A collector that stops threads by signal must not find this one off its stack.
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    VramshimCallAt(argument, work, stack.end());
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
  } else {
    work(argument);
  }
  errno = saved_errno;
}

}  // namespace vramshim::shim
