#include "shim/system/process_end.h"

#include <alloca.h>
#include <dlfcn.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cstdarg>
#include <cstdlib>

#include "recorder/recorder.h"
#include "shim/system/loader.h"
#include "shim/system/session.h"
#include "shim/variables/occasions.h"

// What at_quick_exit and pthread_atfork call. musl has none of the three, and no CUDA either.
extern "C" [[gnu::weak]] int __cxa_at_quick_exit(void (*handler)(), void* library);
extern "C" [[gnu::weak]] int __register_atfork(void (*prepare)(), void (*parent)(), void (*child)(),
                                               void* library);
#pragma weak on_exit

namespace vramshim::shim {
namespace {

// The definition that ours hides. Looking it up is safe neither in a signal handler nor after
// vfork, so WatchProcessEnd does that ahead of time.
template <typename Function>
class Next {
 public:
  constexpr explicit Next(const char* name) : name_(name) {}

  Function* get() {
    if (address_.load(std::memory_order_relaxed) == nullptr) {
      address_.store(NextDlsym()(RTLD_NEXT, name_), std::memory_order_relaxed);
    }
    return reinterpret_cast<Function*>(address_.load(std::memory_order_relaxed));
  }

 private:
  const char* name_;
  std::atomic<void*> address_ = nullptr;
};

using Strings = char* const*;
constinit Next<void(int)> next_exit("_exit");
constinit Next<void(int)> next_quick_exit("quick_exit");
constinit Next<int(const char*, Strings)> next_execv("execv");
constinit Next<int(const char*, Strings)> next_execvp("execvp");
constinit Next<int(const char*, Strings, Strings)> next_execve("execve");
constinit Next<int(const char*, Strings, Strings)> next_execvpe("execvpe");
constinit Next<int(int, Strings, Strings)> next_fexecve("fexecve");

constinit std::atomic<int> quick_exit_status;

// A parent sees only the low eight bits.
void FinishWith(int status) { recorder::Finish(status & 0xff); }

[[noreturn]] void ExitNow(int status) {
  variables::BeforeAbruptExit();
  FinishWith(status);
  next_exit.get()(status);
  __builtin_unreachable();
}

template <typename Function, typename... Arguments>
int Exec(Function* function, Arguments... arguments) {
  recorder::BeforeExec();
  const auto result = static_cast<int>(function(arguments...));
  recorder::AfterFailedExec();
  return result;
}

// Gathers the arguments of an execl call on the stack, and leaves `rest` past their null.
template <typename Call>
int WithArray(const char* first, va_list* rest, Call call) {
  size_t count = 0;
  va_list copy;
  va_copy(copy, *rest);
  for (const char* word = first; word != nullptr; word = va_arg(copy, const char*)) ++count;
  va_end(copy);
  auto** const words = static_cast<char**>(alloca((count + 1) * sizeof(char*)));
  words[0] = const_cast<char*>(first);
  for (size_t i = 1; i <= count; ++i) words[i] = va_arg(*rest, char*);
  const int result = call(words);
  va_end(*rest);
  return result;
}

}  // namespace

void WatchProcessEnd() {
  [](auto&... next) { (next.get(), ...); }(next_exit, next_quick_exit, next_execv, next_execvp,
                                           next_execve, next_execvpe, next_fexecve);
  if (on_exit == nullptr || __cxa_at_quick_exit == nullptr) return;
  // Registered for no library, so that running this library's destructors does not remove them.
  on_exit([](int status, void*) { FinishWith(status); }, nullptr);
  __cxa_at_quick_exit([] { FinishWith(quick_exit_status.load()); }, nullptr);
  OnFork(nullptr, nullptr, ForgetRecordingAfterFork);
}

void OnFork(void (*prepare)(), void (*parent)(), void (*child)()) {
  if (__register_atfork != nullptr) __register_atfork(prepare, parent, child, nullptr);
}

// glibc's own calls to these bypass the hooks, so each public name needs one.
#pragma GCC visibility push(default)
extern "C" {

void _exit(int status) { ExitNow(status); }
void _Exit(int status) noexcept { ExitNow(status); }

void quick_exit(int status) noexcept {
  quick_exit_status.store(status);
  next_quick_exit.get()(status);
  __builtin_unreachable();
}

int execv(const char* path, Strings words) noexcept { return Exec(next_execv.get(), path, words); }

int execvp(const char* file, Strings words) noexcept {
  return Exec(next_execvp.get(), file, words);
}

int execve(const char* path, Strings words, Strings variables) noexcept {
  return Exec(next_execve.get(), path, words, variables);
}

int execvpe(const char* file, Strings words, Strings variables) noexcept {
  return Exec(next_execvpe.get(), file, words, variables);
}

int fexecve(int descriptor, Strings words, Strings variables) noexcept {
  return Exec(next_fexecve.get(), descriptor, words, variables);
}

// glibc has it only since 2.34, as the bare system call.
int execveat(int folder, const char* path, Strings words, Strings variables, int flags) noexcept {
  return Exec(syscall, SYS_execveat, folder, path, words, variables, flags);
}

int execl(const char* path, const char* first, ...) noexcept {
  va_list rest;
  va_start(rest, first);
  return WithArray(first, &rest,
                   [&](Strings words) { return Exec(next_execv.get(), path, words); });
}

int execlp(const char* file, const char* first, ...) noexcept {
  va_list rest;
  va_start(rest, first);
  return WithArray(first, &rest,
                   [&](Strings words) { return Exec(next_execvp.get(), file, words); });
}

int execle(const char* path, const char* first, ...) noexcept {
  va_list rest;
  va_start(rest, first);
  return WithArray(first, &rest, [&](Strings words) {
    return Exec(next_execve.get(), path, words, va_arg(rest, Strings));
  });
}

}  // extern "C"
#pragma GCC visibility pop

}  // namespace vramshim::shim
