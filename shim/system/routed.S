// dlsym and dlopen read their return address to learn who asks, which decides what RTLD_NEXT means
// and where libraries are sought. So ours jump to the real function instead of calling it. A
// compiler's tail call would not survive a debug or sanitizer build.
//
// route(first, second, caller) returns a Route (see loader.h) in two registers.

        .macro routed name, route
        .text
        .globl \name
        .type \name, %function
        .p2align 4
\name:
        .cfi_startproc
#if defined(__x86_64__)
        endbr64
        mov (%rsp), %rdx
        sub $24, %rsp
        .cfi_adjust_cfa_offset 24
        mov %rdi, (%rsp)
        mov %rsi, 8(%rsp)
        call \route
        mov (%rsp), %rdi
        mov 8(%rsp), %rsi
        add $24, %rsp
        .cfi_adjust_cfa_offset -24
        test %rdx, %rdx
        jz 1f
        jmp *%rdx
1:      ret
#elif defined(__aarch64__)
        hint 34  // bti c
        stp x29, x30, [sp, -32]!
        .cfi_def_cfa_offset 32
        .cfi_offset x29, -32
        .cfi_offset x30, -24
        mov x29, sp
        stp x0, x1, [sp, 16]
        mov x2, x30
        bl \route
        mov x16, x1  // The target's "bti c" accepts a jump through x16.
        cbz x16, 1f
        ldp x0, x1, [sp, 16]
1:      ldp x29, x30, [sp], 32
        .cfi_restore x29
        .cfi_restore x30
        .cfi_def_cfa_offset 0
        cbz x16, 2f
        br x16
2:      ret
#else
#error "vramshim supports x86-64 and aarch64"
#endif
        .cfi_endproc
        .size \name, . - \name
        .endm

        routed dlsym, VramshimRouteDlsym
        routed dlopen, VramshimRouteDlopen

        .section .note.GNU-stack, "", %progbits
