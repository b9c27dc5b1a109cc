#include "shim/system/loader_locks.h"

#include <link.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>

#pragma weak _r_debug

namespace vramshim::shim {
namespace {

// glibc's dl_load_lock and, right after it, dl_load_write_lock. Null with another C library.
constinit std::atomic<pthread_mutex_t*> locks = nullptr;

// Neither is exported. But the second is the lock that this thread holds during this callback, so
// it shows in the loader's data by its owner.
int SearchLoader(dl_phdr_info* object, size_t /*size*/, void* /*data*/) {
  if (object->dlpi_addr != _r_debug.r_ldbase) return 0;
  const auto thread = static_cast<int>(syscall(SYS_gettid));
  for (int i = 0; i < object->dlpi_phnum; ++i) {
    const ElfW(Phdr) & segment = object->dlpi_phdr[i];
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_W) == 0) continue;
    const uintptr_t start = object->dlpi_addr + segment.p_vaddr;
    constexpr uintptr_t kStep = alignof(pthread_mutex_t);
    for (uintptr_t at = (start + kStep - 1) / kStep * kStep;
         at + (2 * sizeof(pthread_mutex_t)) <= start + segment.p_filesz; at += kStep) {
      auto* const pair = reinterpret_cast<pthread_mutex_t*>(at);
      if (pair[0].__data.__kind == PTHREAD_MUTEX_RECURSIVE &&
          pair[1].__data.__kind == PTHREAD_MUTEX_RECURSIVE && pair[1].__data.__owner == thread) {
        locks = pair;
        return 1;
      }
    }
  }
  return 1;
}

// While this library is being loaded, no thread of the job can be waiting for this one.
[[gnu::constructor]] void FindLocks() {
  if (&_r_debug != nullptr) dl_iterate_phdr(SearchLoader, nullptr);
}

}  // namespace

bool IfLoaderIsFree(void (*load)(void* data), void* data) {
  pthread_mutex_t* const pair = locks;
  if (pair == nullptr) {
    load(data);
    return true;
  }
  if (pthread_mutex_trylock(&pair[0]) != 0) return false;
  const bool is_free = pthread_mutex_trylock(&pair[1]) == 0;
  if (is_free) {
    load(data);
    pthread_mutex_unlock(&pair[1]);
  }
  pthread_mutex_unlock(&pair[0]);
  return is_free;
}

}  // namespace vramshim::shim
