#include "common/notice.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "common/settings.h"
#include "common/spare_stack.h"
#include "common/text.h"

namespace vramshim::shim {
namespace {

constinit bool started_with_stderr = true;

// Once descriptor 2 is closed, the next file that the job opens takes its number. A real standard
// error is never closed on exec; most files are.
bool IsStderrUsable() {
  constexpr int kWaitMilliseconds = 200;
  pollfd request = {.fd = STDERR_FILENO, .events = POLLOUT};
  return started_with_stderr && fcntl(STDERR_FILENO, F_GETFD) == 0 &&
         poll(&request, 1, kWaitMilliseconds) == 1 && request.revents == POLLOUT;
}

void WriteWithoutSignals(std::string_view line) {
  sigset_t all;
  sigset_t mask;
  sigset_t pending;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &mask);
  sigpending(&pending);
  if (IsStderrUsable() && syscall(SYS_write, STDERR_FILENO, line.data(), line.size()) < 0) {
    const int raised = errno == EPIPE ? SIGPIPE : errno == EFBIG ? SIGXFSZ : 0;
    if (raised != 0 && sigismember(&pending, raised) == 0) {
      sigset_t ours;
      sigemptyset(&ours);
      sigaddset(&ours, raised);
      const timespec no_wait = {};
      sigtimedwait(&ours, nullptr, &no_wait);
    }
  }
  pthread_sigmask(SIG_SETMASK, &mask, nullptr);
}

}  // namespace

void CheckStderr() { started_with_stderr = fcntl(STDERR_FILENO, F_GETFD) >= 0; }

void Say(std::string_view message) {
  int cancel_state = 0;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
  OnSpareStack([&] {
    if (Quiet()) return;
    // A pipe takes this much in one piece, so ranks' lines do not mix.
    constexpr size_t kMaxSize = 4000;
    Text line("vramshim: ");
    AppendPrintable(line, message);
    WriteWithoutSignals(Join({Slice(line.view(), 0, kMaxSize), "\n"}).view());
  });
  pthread_setcancelstate(cancel_state, nullptr);
}

}  // namespace vramshim::shim
