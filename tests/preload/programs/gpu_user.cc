// Does what its arguments say, in order: "take=64" allocates 64 MiB, "exit=3" exits.

#include <cuda.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <spawn.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <barrier>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <map>
#include <string>
#include <thread>
#include <vector>

namespace {

using Argument = const std::string&;

char** rest = nullptr;  // The arguments after the one being run.
std::vector<CUdeviceptr> held;
int device = 0;
bool is_privileged = false;

size_t Mebibytes(Argument text) { return std::stoull(text) << 20; }

CUdeviceptr Allocate(size_t size) {
  CUcontext context = nullptr;
  cuInit(0);
  if (cuDevicePrimaryCtxRetain(&context, device) == CUDA_SUCCESS) cuCtxSetCurrent(context);
  CUdeviceptr pointer = 0;
  cuMemAlloc(&pointer, size);
  return pointer;
}

void TakeOnThreads(Argument count) {
  std::barrier start(std::stoi(count));
  std::vector<std::jthread> threads;
  for (int i = std::stoi(count); i > 0; --i) {
    threads.emplace_back([&] {
      start.arrive_and_wait();
      Allocate(2 << 20);
    });
  }
}

void Free(Argument) {
  cuMemFree(held.back());
  held.pop_back();
}

void Reap(pid_t child) {
  int status = 0;
  if (waitpid(child, &status, 0) != child || status != 0) std::abort();
}

// The child runs the commands up to "end", and the parent waits and skips them.
void Fork(Argument) {
  if (const pid_t child = fork(); child != 0) {
    Reap(child);
    while (std::strcmp(*rest++, "end") != 0) {
    }
  }
}

char* const kShellWords[] = {const_cast<char*>("sh"),
                             const_cast<char*>("-c"),
                             const_cast<char*>("echo \"$0 $1 $MARK\"; exit 9"),
                             const_cast<char*>("one"),
                             const_cast<char*>("two"),
                             nullptr};
char* const kMarked[] = {const_cast<char*>("MARK=given"), nullptr};

// Runs the shell by the named function, with kMarked where that takes an environment.
void Exec(Argument function) {
  const auto& [name, flag, script, one, two, end] = kShellWords;
  if (function == "execv") execv("/bin/sh", kShellWords);
  if (function == "execvp") execvp("sh", kShellWords);
  if (function == "execve") execve("/bin/sh", kShellWords, kMarked);
  if (function == "execvpe") execvpe("sh", kShellWords, kMarked);
  if (function == "fexecve") fexecve(open("/bin/sh", O_RDONLY), kShellWords, kMarked);
  if (function == "execl") execl("/bin/sh", name, flag, script, one, two, nullptr);
  if (function == "execlp") execlp("sh", name, flag, script, one, two, nullptr);
  if (function == "execle") execle("/bin/sh", name, flag, script, one, two, nullptr, kMarked);
  std::abort();
}

void FailToExec(Argument) {
  if (execv("/no/such/program", kShellWords) != -1 || errno != ENOENT) std::abort();
}

// NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
void Vfork(Argument program) {
  const char* const path = program.c_str();
  const pid_t child = vfork();
  if (child == 0) {
    execl(path, path, nullptr);
    _exit(0);
  }
  Reap(child);
}
// NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)

// Starts this program again, with the commands in a list such as "take=2,exit=0".
void Spawn(std::string list) {
  std::vector<char*> words = {program_invocation_name};
  for (char* at = list.data(); at != nullptr;) words.push_back(strsep(&at, ","));
  words.push_back(nullptr);
  pid_t child = 0;
  if (posix_spawn(&child, words[0], nullptr, nullptr, words.data(), environ) != 0) std::abort();
  Reap(child);
}

void ExitInHandler(Argument) {
  std::signal(SIGTERM, [](int) { _exit(7); });
  std::raise(SIGTERM);
}

void Touch(Argument size, int sharing) {
  mmap(nullptr, Mebibytes(size), PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS | MAP_POPULATE, -1,
       0);
}

// Says so, and waits for a line of input or its end.
void Pause(Argument) {
  std::puts("paused");
  std::fflush(stdout);
  std::getchar();
}

void StartIdleChild(Argument size) {
  int ready[2];
  if (pipe(ready) != 0) std::abort();
  char byte = 0;
  if (const pid_t parent = getpid(); fork() == 0) {
    Touch(size, MAP_PRIVATE);
    close(ready[1]);
    while (getppid() == parent) usleep(20'000);
    _exit(0);
  }
  close(ready[1]);
  if (read(ready[0], &byte, 1) != 0) std::abort();
}

// One allocation that fits and one that does not, on a thread with that many KiB of stack.
void TakeOnSmallStack(Argument size) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, std::stoull(size) << 10);
  pthread_attr_setguardsize(&attributes, 1 << 20);
  const auto work = [](void*) -> void* {
    Allocate(2 << 20);
    Allocate(size_t{1} << 40);
    return nullptr;
  };
  pthread_t thread;
  if (pthread_create(&thread, &attributes, work, nullptr) != 0) std::abort();
  pthread_join(thread, nullptr);
}

// Each child loads a library, which hangs if a hook held the loader's list at the fork.
void ForkBesideHooks(Argument count) {
  std::atomic<bool> is_done = false;
  const std::jthread caller([&] {
    while (!is_done) cuMemFree(0);
  });
  for (int i = std::stoi(count); i > 0; --i) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(30);
      _exit(dlopen("libutil.so.1", RTLD_NOW) == nullptr ? 1 : 0);
    }
    Reap(child);
  }
  is_done = true;
}

void LimitFiles(Argument size) {
  const rlimit limit = {std::stoull(size) << 10, std::stoull(size) << 10};
  if (setrlimit(RLIMIT_FSIZE, &limit) != 0) std::abort();
}

void CloseAboveStandardError(Argument) {
  for (int descriptor = STDERR_FILENO + 1; descriptor < 1024; ++descriptor) close(descriptor);
}

void UseUpDescriptors(Argument) {
  const rlimit limit = {64, 64};
  if (setrlimit(RLIMIT_NOFILE, &limit) != 0) std::abort();
  while (dup(STDIN_FILENO) >= 0) {
  }
}

}  // namespace

// The loader ignores LD_PRELOAD for a program that really is setuid, so this one only says it is.
extern "C" unsigned long getauxval(unsigned long type) noexcept {
  if (type == AT_SECURE) return is_privileged ? 1 : 0;
  return reinterpret_cast<decltype(&getauxval)>(dlsym(RTLD_NEXT, "getauxval"))(type);
}

int main(int, char** words) {
  const std::map<std::string, std::function<void(Argument)>> commands = {
      {"init", [](Argument) { cuInit(0); }},
      {"device", [](Argument number) { device = std::stoi(number); }},
      {"take", [](Argument size) { held.push_back(Allocate(Mebibytes(size))); }},
      {"pin",
       [](Argument size) {
         void* pointer = nullptr;
         cuMemAllocHost(&pointer, Mebibytes(size));
       }},
      {"threads", TakeOnThreads},
      {"free", Free},
      {"free_at_exit", [](Argument) { std::atexit([] { Free(""); }); }},
      {"touch", [](Argument size) { Touch(size, MAP_PRIVATE); }},
      {"share", [](Argument size) { Touch(size, MAP_SHARED); }},
      {"idle_child", StartIdleChild},
      {"pause", Pause},
      {"cd", [](Argument folder) { chdir(folder.c_str()) == 0 ? void() : std::abort(); }},
      {"set", [](Argument assignment) { putenv(strdup(assignment.c_str())); }},
      {"close", [](Argument descriptor) { close(std::stoi(descriptor)); }},
      {"create", [](Argument path) { open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600); }},
      {"close_all", CloseAboveStandardError},
      {"use_up_descriptors", UseUpDescriptors},
      {"limit_files", LimitFiles},
      {"privileged", [](Argument) { is_privileged = true; }},
      {"small_stack", TakeOnSmallStack},
      {"fork_beside_hooks", ForkBesideHooks},
      {"release_at_exit", [](Argument) { std::atexit([] { cuDevicePrimaryCtxRelease(device); }); }},
      {"fork", Fork},
      {"end", [](Argument) { std::exit(0); }},
      {"vfork", Vfork},
      {"spawn", Spawn},
      {"exec", Exec},
      {"failed_exec", FailToExec},
      {"exit", [](Argument status) { std::exit(std::stoi(status)); }},
      {"_exit", [](Argument status) { _exit(std::stoi(status)); }},
      {"_Exit", [](Argument status) { _Exit(std::stoi(status)); }},
      {"quick_exit", [](Argument status) { std::quick_exit(std::stoi(status)); }},
      {"exit_on_thread", [](Argument status) { std::thread(std::exit, std::stoi(status)).join(); }},
      {"exit_in_handler", ExitInHandler},
      {"kill", [](Argument) { std::raise(SIGKILL); }},
      {"return", [](Argument) { rest = nullptr; }},
  };
  for (rest = words + 1; rest != nullptr && *rest != nullptr;) {
    const std::string word = *rest++;
    const size_t equals = word.find('=');
    commands.at(word.substr(0, equals))(equals == std::string::npos ? "" : word.substr(equals + 1));
  }
  return 0;
}
