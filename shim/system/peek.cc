#include "shim/system/peek.h"

#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

namespace vramshim::shim {
namespace {

constexpr uintptr_t kPageSize = 4096;

// The kernel copies, so a missing page is an error and not a fault. Where a sandbox denies that
// call, the page is only checked first, which leaves a moment in which it could go.
bool CopyWithinPage(char* to, uintptr_t from, size_t size) {
  const iovec local{to, size};
  const iovec remote{reinterpret_cast<void*>(from), size};
  // By the thread's id, since the process's is of no use once its first thread has ended.
  if (syscall(SYS_process_vm_readv, syscall(SYS_gettid), &local, 1UL, &remote, 1UL, 0UL) > 0) {
    return true;
  }
  if (errno == EFAULT || from < kPageSize || !IsReadable(from / kPageSize * kPageSize)) {
    return false;
  }
  for (size_t i = 0; i < size; ++i) to[i] = reinterpret_cast<const volatile char*>(from)[i];
  return true;
}

}  // namespace

// The kernel reads the new signal mask before it rejects the request, so the error says whether
// it could.
bool IsReadable(uintptr_t address) {
  constexpr long kNoSuchRequest = -1;
  return syscall(SYS_rt_sigprocmask, kNoSuchRequest, address, nullptr, sizeof(uint64_t)) == -1 &&
         errno == EINVAL;
}

size_t PeekBytes(void* to, const void* from, size_t size) {
  const int saved_errno = errno;
  size_t done = 0;
  while (done < size) {
    const uintptr_t at = reinterpret_cast<uintptr_t>(from) + done;
    const size_t piece = std::min(size - done, kPageSize - (at % kPageSize));
    if (!CopyWithinPage(static_cast<char*>(to) + done, at, piece)) break;
    done += piece;
  }
  errno = saved_errno;
  return done;
}

bool PeekedTextEquals(const char* from, const char* expected) {
  char piece[256];
  for (size_t left = std::strlen(expected) + 1; left > 0;) {
    const size_t size = std::min(left, sizeof piece);
    if (PeekBytes(piece, from, size) != size || std::memcmp(piece, expected, size) != 0) {
      return false;
    }
    from += size;
    expected += size;
    left -= size;
  }
  return true;
}

}  // namespace vramshim::shim
