// Lets a Python job tell Callgrind which stretch to count. Outside of Valgrind these do nothing.
#include <cstdint>

namespace {

enum Request : uint32_t {
  kDumpStats = 0x43540000,
  kZeroStats = 0x43540001,
  kStartInstrumentation = 0x43540004,
};

// Valgrind's mark for a request: four rotations that add up to none, and an idle exchange.
void Ask([[maybe_unused]] Request request) {
#if defined(__x86_64__)
  const uint64_t arguments[6] = {request};
  uint64_t answer = 0;
  asm volatile(
      "rolq $3, %%rdi; rolq $13, %%rdi; rolq $61, %%rdi; rolq $51, %%rdi; xchgq %%rbx, %%rbx"
      : "+d"(answer)
      : "a"(&arguments[0])
      : "cc", "memory");
#endif
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): Python calls them.
extern "C" void start_counting() {
  Ask(kStartInstrumentation);
  Ask(kZeroStats);
}

extern "C" void stop_counting() { Ask(kDumpStats); }
// NOLINTEND(readability-identifier-naming)
