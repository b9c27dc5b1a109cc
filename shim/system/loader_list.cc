#include "shim/system/loader_list.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <ctime>

#include "shim/system/process_end.h"

namespace vramshim::shim {
namespace {

constinit std::atomic<int> forks_under_way = 0;
constinit std::atomic<int> threads_in_list = 0;
constinit thread_local bool is_forking = false;  // Other fork handlers may call a hook.

// Gives up after two seconds: the other side may be waiting for a lock that this thread holds.
bool AwaitZero(const std::atomic<int>& count) {
  constexpr timespec kPause{.tv_nsec = 200'000};
  const int saved_errno = errno;
  int tries_left = 10'000;
  for (; tries_left > 0 && count != 0; --tries_left) syscall(SYS_nanosleep, &kPause, nullptr);
  errno = saved_errno;
  return tries_left > 0;
}

[[gnu::constructor]] void TakeTurnsWithFork() {
  OnFork(
      [] {
        is_forking = true;
        ++forks_under_way;
        AwaitZero(threads_in_list);
      },
      [] {
        is_forking = false;
        --forks_under_way;
      },
      [] {
        is_forking = false;
        forks_under_way = 0;
        threads_in_list = 0;
      });
}

}  // namespace

int WalkLoadersList(int (*visit)(dl_phdr_info* info, size_t size, void* data), void* data) {
  ++threads_in_list;
  for (bool is_patient = !is_forking; is_patient && forks_under_way != 0; ++threads_in_list) {
    --threads_in_list;
    is_patient = AwaitZero(forks_under_way);
  }
  const int result = dl_iterate_phdr(visit, data);
  --threads_in_list;
  return result;
}

}  // namespace vramshim::shim
