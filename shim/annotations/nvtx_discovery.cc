// NVTX finds its tool through one variable, and through nothing else. Setting that would reach
// every child process, a profiler that the job starts included. So the shim answers for it only
// when it is asked for and not set, and the environment stays as it was.
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstddef>
#include <string_view>

#include "shim/system/loader.h"
#include "shim/system/settings.h"

namespace vramshim::shim::annotations {
namespace {

using Getenv = char* (*)(const char*);

constinit std::atomic<Getenv> next_getenv = nullptr;
constinit char own_soname[] = "libvramshim.so";

// No string functions: a sanitizer or an allocator may call getenv before its own are ready.
const char* After(const char* text, const char* prefix) {
  for (; *prefix != '\0'; ++text, ++prefix) {
    if (*text != *prefix) return nullptr;
  }
  return text;
}

// For callers that run before this library's constructor.
char* SearchEnvironment(const char* name) {
  for (char** entry = environ; entry != nullptr && *entry != nullptr && *name != '\0'; ++entry) {
    if (const char* const rest = After(*entry, name); rest != nullptr && *rest == '=') {
      return const_cast<char*>(rest + 1);
    }
  }
  return nullptr;
}

[[gnu::noinline]] bool WantsNvtx() {
  // Nsight's launchers look at the variable before they set it.
  const std::string_view program = program_invocation_short_name;
  if (Disabled() || program.starts_with("nsys") || program.starts_with("ncu")) return false;
  const int saved_errno = errno;
  const bool wanted = GetSettings().nvtx;
  errno = saved_errno;
  return wanted;
}

[[gnu::constructor]] void FindNextGetenv() {
  next_getenv = reinterpret_cast<Getenv>(FindNext("getenv", own_soname));
}

}  // namespace

[[gnu::visibility("default")]] char* GetVariable(const char* name) asm("getenv");

char* GetVariable(const char* name) {
  const Getenv next = next_getenv.load(std::memory_order_relaxed);
  char* const value = next != nullptr ? next(name) : SearchEnvironment(name);
  if (value != nullptr) return value;
  const char* const rest = After(name, "NVTX_INJECTION64_PATH");
  return rest != nullptr && *rest == '\0' && WantsNvtx() ? own_soname : nullptr;
}

}  // namespace vramshim::shim::annotations
