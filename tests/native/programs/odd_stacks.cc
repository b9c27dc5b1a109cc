// Allocates under each kind of stack that its arguments name, with sizes of 1, 2, 3... MiB. An
// argument with a slash or a dot is a plugin to load, call and unload.
#include <alloca.h>
#include <cuda.h>
#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string>
#include <thread>

using Function = void (*)();

// Each calls its argument. The first has no unwind information, and the others' is wrong.
extern "C" void Undescribed(Function);
extern "C" void FrameTooLarge(Function);
extern "C" void WildFramePointer(Function, const void* frame_pointer);
extern "C" void ItsOwnCaller(Function);
asm(R"(
  .pushsection .text
  .macro function name
  .type \name, @function
  \name:
  .endm
  function Undescribed
    push %rbp; call *%rdi; pop %rbp; ret
  .size Undescribed, . - Undescribed
  function FrameTooLarge
    .cfi_startproc; .cfi_def_cfa_offset 0x7ffffff0
    push %rbp; call *%rdi; pop %rbp; ret
    .cfi_endproc
  .size FrameTooLarge, . - FrameTooLarge
  function WildFramePointer
    .cfi_startproc; .cfi_def_cfa %rbp, 16
    push %rbp; mov %rsi, %rbp; call *%rdi; pop %rbp; ret
    .cfi_endproc
  .size WildFramePointer, . - WildFramePointer
  function ItsOwnCaller
    .cfi_startproc; .cfi_def_cfa_offset 0
    push %rbp; call *%rdi; pop %rbp; ret
    .cfi_endproc
  .size ItsOwnCaller, . - ItsOwnCaller
  .popsection
)");

namespace {

CUcontext context;
size_t size = 0;
char other_stack[256 << 10];

void Check(bool holds) {
  if (!holds) std::abort();
}

[[gnu::noipa]] void Allocate() {
  CUdeviceptr address = 0;
  Check(cuMemAlloc(&address, size) == CUDA_SUCCESS);
}

// Prints the callers' addresses as glibc's unwinder finds them.
[[gnu::noipa]] void TraceAndAllocate() {
  void* returns[512];
  const int depth = backtrace(returns, std::size(returns));
  for (int i = 1; i < depth; ++i) {
    Dl_info info;
    link_map* map = nullptr;
    if (dladdr1(returns[i], &info, reinterpret_cast<void**>(&map), RTLD_DL_LINKMAP) == 0) break;
    std::printf("%zu ", reinterpret_cast<size_t>(returns[i]) - map->l_addr);
  }
  std::puts("");
  Allocate();
}

[[gnu::noipa]] void Realigned(size_t extra) {
  alignas(256) char fixed[256];
  void* const variable = alloca(extra);
  asm volatile("" : : "r"(fixed), "r"(variable) : "memory");
  TraceAndAllocate();
}

[[gnu::noipa]] void Recurse(int depth) { depth == 0 ? TraceAndAllocate() : Recurse(depth - 1); }

void InCallback() {
  int items[2] = {};
  std::qsort(items, 2, sizeof(int), [](const void*, const void*) { return TraceAndAllocate(), 0; });
}

void InSignalHandler() {
  const stack_t stack{.ss_sp = other_stack, .ss_size = sizeof other_stack};
  struct sigaction action{};
  action.sa_handler = [](int) { TraceAndAllocate(); };
  action.sa_flags = SA_ONSTACK;
  Check(sigaltstack(&stack, nullptr) == 0 && sigaction(SIGUSR1, &action, nullptr) == 0);
  std::raise(SIGUSR1);
}

void InCoroutine() {
  ucontext_t home;
  ucontext_t away;
  getcontext(&away);
  away.uc_stack = {.ss_sp = other_stack, .ss_size = sizeof other_stack};
  away.uc_link = &home;
  makecontext(&away, TraceAndAllocate, 0);
  swapcontext(&home, &away);
}

void InThread() {
  std::thread([] { cuCtxSetCurrent(context), TraceAndAllocate(); }).join();
}

void InGeneratedCode() {
  void* const code =
      mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  std::memcpy(code, reinterpret_cast<const void*>(Undescribed), 16);
  Check(mprotect(code, 4096, PROT_READ | PROT_EXEC) == 0);
  reinterpret_cast<void (*)(Function)>(code)(Allocate);
}

// Its frame pointer leads above the stack in use, to a page that cannot be read.
void TowardsGuardPage() {
  const void* const page = mmap(nullptr, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  std::thread([=] {
    cuCtxSetCurrent(context);
    WildFramePointer(Allocate,
                     page > __builtin_frame_address(0) ? page : reinterpret_cast<void*>(-4096L));
  }).join();
}

// Prints where it was loaded.
[[gnu::noipa]] void UsePlugin(const char* path) {
  void* const plugin = dlopen(path, RTLD_NOW);
  Check(plugin != nullptr);
  const auto allocate = reinterpret_cast<int (*)(size_t)>(dlsym(plugin, "PluginAllocate"));
  Check(allocate(size) == 0);
  std::printf("%p\n", reinterpret_cast<void*>(allocate));
  dlclose(plugin);
}

// Threads allocate while this one loads, unloads and forks. A child that hangs is ended.
void AmidLoadsAndForks() {
  std::atomic<bool> is_over = false;
  const auto churn = [&] {
    cuCtxSetCurrent(context);
    for (CUdeviceptr address = 0; !is_over; std::this_thread::yield()) {
      Check(cuMemAlloc(&address, 512) == CUDA_SUCCESS && cuMemFree(address) == CUDA_SUCCESS);
    }
  };
  const auto load = [] { return dlclose(dlopen("libutil.so.1", RTLD_NOW)); };
  std::thread threads[] = {std::thread(churn), std::thread(churn)};
  for (int round = 0; round < 100; ++round) {
    load();
    if (fork() == 0) {
      alarm(60);
      _exit(load());
    }
    int status = -1;
    Check(wait(&status) > 0 && status == 0);
  }
  is_over = true;
  for (std::thread& thread : threads) thread.join();
  Allocate();
}

}  // namespace

int main(int count, char** arguments) {
  const std::map<std::string, Function> kinds = {{"plain", TraceAndAllocate},
                                                 {"realigned", [] { Realigned(1000); }},
                                                 {"deep", [] { Recurse(300); }},
                                                 {"callback", InCallback},
                                                 {"signal", InSignalHandler},
                                                 {"coroutine", InCoroutine},
                                                 {"thread", InThread},
                                                 {"generated", InGeneratedCode},
                                                 {"Undescribed", [] { Undescribed(Allocate); }},
                                                 {"FrameTooLarge", [] { FrameTooLarge(Allocate); }},
                                                 {"WildFramePointer", TowardsGuardPage},
                                                 {"ItsOwnCaller", [] { ItsOwnCaller(Allocate); }},
                                                 {"forks", AmidLoadsAndForks}};
  Check(cuInit(0) == CUDA_SUCCESS && cuDevicePrimaryCtxRetain(&context, 0) == CUDA_SUCCESS);
  cuCtxSetCurrent(context);
  for (int i = 1; i < count; ++i) {
    size += 1 << 20;
    std::strpbrk(arguments[i], "/.") != nullptr ? UsePlugin(arguments[i])
                                                : kinds.at(arguments[i])();
  }
}
