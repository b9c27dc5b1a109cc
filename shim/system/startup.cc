#include "shim/system/startup.h"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <cerrno>
#include <climits>

#include "shim/system/process_end.h"

namespace vramshim::shim {
namespace {

constinit char folder[PATH_MAX];
constinit Startup startup;
constinit pthread_once_t once = PTHREAD_ONCE_INIT;

// All that a process which never uses CUDA pays for: two system calls and a few symbol lookups.
// None of it can wait until the first allocation.
void Prepare() {
  const int saved_errno = errno;
  if (getcwd(folder, sizeof(folder)) != nullptr) startup.folder = folder;
  startup.has_stderr = fcntl(STDERR_FILENO, F_GETFD) >= 0;
  WatchProcessEnd();
  errno = saved_errno;
}

[[gnu::constructor]] void OnLoad() { GetStartup(); }

}  // namespace

// Another library's constructor may allocate before ours has run.
const Startup& GetStartup() {
  pthread_once(&once, Prepare);
  return startup;
}

}  // namespace vramshim::shim
