// Joins GCC's instrumentation to libFuzzer, which expects clang's, and sets the sanitizers' limits.
#include <cstdint>

namespace {

// libFuzzer takes whatever is in this section for counters of edges.
[[gnu::section("__libfuzzer_extra_counters"), gnu::used]] uint8_t counters[1 << 16];

}  // namespace

extern "C" {

void __wrap___sanitizer_cov_trace_pc() {
  const auto address = reinterpret_cast<uintptr_t>(__builtin_return_address(0));
  ++counters[((address >> 2) ^ (address >> 18)) % sizeof(counters)];
}

void __sanitizer_cov_trace_cmpf(float /*unused*/, float /*unused*/) {}
void __sanitizer_cov_trace_cmpd(double /*unused*/, double /*unused*/) {}

// No length in a small file may make the reader ask for this much. Leaks are not looked for,
// since that needs ptrace, which containers often deny.
const char* __asan_default_options() {
  return "max_allocation_size_mb=128:detect_leaks=0:quarantine_size_mb=32:malloc_context_size=4";
}

const char* __ubsan_default_options() { return "print_stacktrace=1"; }
}
