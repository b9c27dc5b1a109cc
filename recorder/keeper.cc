#include "recorder/keeper.h"

#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <string_view>

#include "recorder/pages.h"

namespace vramshim::recorder {
namespace {

// The descriptor of a page with a robust mutex. The kernel releases that as soon as the holder
// is killed, while the job's parent hears only after all of its memory has been freed.
constexpr int kMutexDescriptor = 0;

constexpr ino_t kHostPidNamespace = 0xeffffffc;

// First processes that reap the orphans they adopt, and think nothing of it. torchrun does not
// reap them, but waits for its workers by number, and ends with them. Under any other, an orphan
// might be taken for a worker, or stay a zombie for as long as the container lives.
constexpr std::string_view kGoodAdopters[] = {
    "sh",        "bash",  "dash",      "ash",   "zsh",         "tini",     "tini-static",
    "dumb-init", "init",  "catatonit", "sinit", "docker-init", "systemd",  "podman-init",
    "s6-svscan", "pause", "appinit",   "bwrap", "pt_elastic",  "torchrun", "supervisord"};

std::string_view FirstWord(const char* path, char (&buffer)[32]) {
  const std::string_view text(buffer, File(Path(path), O_RDONLY).ReadSome(buffer, 32, 0));
  return {text.data(), std::min(text.find_first_of(" \n"), text.size())};
}

pthread_mutex_t* MapMutex() {
  void* const page = mmap(nullptr, sizeof(pthread_mutex_t), PROT_READ | PROT_WRITE, MAP_SHARED,
                          kMutexDescriptor, 0);
  return page == MAP_FAILED ? nullptr : static_cast<pthread_mutex_t*>(page);
}

bool HoldMutex() {
  pthread_mutex_t* const mutex = MapMutex();
  if (mutex == nullptr) return false;
  madvise(mutex, sizeof(*mutex), MADV_DONTFORK);
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  return pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST) == 0 &&
         pthread_mutex_init(mutex, &attributes) == 0 && pthread_mutex_lock(mutex) == 0;
}

constexpr size_t kStackSize = size_t{64} << 10;

// Both children borrow the job's memory, so they go past whatever hooks the C library.
struct Launch {
  const char* words[3];
  char* stacks;
};

int BecomeKeeper(void* argument) {
  const Launch& launch = *static_cast<Launch*>(argument);
  const char* const no_variables[] = {nullptr};
  syscall(SYS_setsid);
  syscall(SYS_chdir, "/");
  syscall(SYS_execve, launch.words[0], launch.words, no_variables);
  return 1;
}

int OrphanKeeper(void* argument) {
  char* const stack = static_cast<Launch*>(argument)->stacks + kStackSize;
  return clone(BecomeKeeper, stack, CLONE_VM | CLONE_VFORK | SIGCHLD, argument) > 0 ? 0 : 1;
}

}  // namespace

bool WantsKeeper() {
  // The job itself would adopt it. And when the first process ends, all others end with it.
  int is_subreaper = 0;
  if (getpid() == 1 || prctl(PR_GET_CHILD_SUBREAPER, &is_subreaper) != 0 || is_subreaper != 0) {
    return false;
  }
  struct stat status = {};
  if (stat("/proc/self/ns/pid", &status) != 0) return false;
  char one[32];
  char other[32];
  if (status.st_ino != kHostPidNamespace) {
    return std::ranges::count(kGoodAdopters, FirstWord("/proc/1/comm", one)) != 0;
  }
  // No two mount namespaces share the number of a mount.
  return FirstWord("/proc/1/mountinfo", one) != FirstWord("/proc/self/mountinfo", other);
}

bool StartKeeper(const Path& program, const Path& spool) {
  if (access(program.c_str(), X_OK) != 0) return false;
  const long descriptor = syscall(SYS_memfd_create, "vramshim-keeper", 0U);
  Pages<char> stacks;
  bool started = descriptor == kMutexDescriptor &&
                 syscall(SYS_ftruncate, descriptor, sizeof(pthread_mutex_t)) == 0 && HoldMutex() &&
                 stacks.Resize(2 * kStackSize);
  if (started) {
    Launch launch = {{program.c_str(), spool.c_str(), nullptr}, stacks.begin()};
    // A child with no exit signal raises no SIGCHLD, and wait() does not see it. An exec would
    // undo that, so the keeper is a grandchild.
    const pid_t child = clone(OrphanKeeper, stacks.end(), CLONE_VM | CLONE_VFORK, &launch);
    int status = 0;
    started =
        child > 0 && syscall(SYS_wait4, child, &status, __WCLONE, nullptr) == child && status == 0;
  }
  if (descriptor >= 0) syscall(SYS_close, descriptor);
  return started;
}

bool AwaitEndOfJob() {
  pthread_mutex_t* const mutex = MapMutex();
  return mutex != nullptr && pthread_mutex_lock(mutex) == EOWNERDEAD;
}

}  // namespace vramshim::recorder
