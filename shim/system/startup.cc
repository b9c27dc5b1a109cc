#include "shim/system/startup.h"

#include <pthread.h>
#include <unistd.h>

#include <cerrno>
#include <climits>

#include "common/notice.h"
#include "shim/system/process_end.h"

namespace vramshim::shim {
namespace {

constinit char folder[PATH_MAX];
constinit pthread_once_t once = PTHREAD_ONCE_INIT;

// All that a process which never uses CUDA pays for: two system calls and a few symbol lookups.
// None of it can wait until the first allocation.
void Prepare() {
  const int saved_errno = errno;
  if (getcwd(folder, sizeof(folder)) == nullptr) folder[0] = '\0';
  CheckStderr();
  WatchProcessEnd();
  errno = saved_errno;
}

[[gnu::constructor]] void OnLoad() { StartingFolder(); }

}  // namespace

// Another library's constructor may allocate before ours has run.
std::string_view StartingFolder() {
  pthread_once(&once, Prepare);
  return folder;
}

}  // namespace vramshim::shim
