// Preloaded into a reader, so that it reads a recording as it would ten minutes from now.
#include <sys/syscall.h>
#include <unistd.h>

#include <ctime>

extern "C" [[gnu::visibility("default")]] int clock_gettime(clockid_t clock,
                                                            timespec* time) noexcept {
  const auto result = static_cast<int>(syscall(SYS_clock_gettime, clock, time));
  if (result == 0 && clock == CLOCK_REALTIME) time->tv_sec += 600;
  return result;
}
