#include "reader/output/tui/terminal.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csignal>

#include "reader/output/tui/keys.h"

namespace vramshim::tui {
namespace {

// The other screen, with no cursor and no wrapping at the margin.
constexpr std::string_view kEnterScreen = "\x1b[?1049h\x1b[?25l\x1b[?7l";
// It begins by cancelling any sequence that was cut short.
constexpr std::string_view kLeaveScreen = "\x18\x1b[0m\x1b[?7h\x1b[?25h\x1b[?1049l";
constexpr int kFatalSignals[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM,
                                 SIGXCPU, SIGPIPE, SIGABRT, SIGSEGV, SIGBUS,  SIGFPE,  SIGILL};

termios original_modes;
std::atomic<bool> is_borrowed = false;
std::atomic<bool> needs_redraw = false;
std::atomic<bool> wants_suspend = false;
std::atomic<bool> was_continued = false;
int wake_descriptor = -1;

// Safe in a signal handler, as is the next.
void SendAll(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t sent = write(STDOUT_FILENO, bytes.data(), bytes.size());
    if (sent >= 0) {
      bytes.remove_prefix(sent);
    } else if (errno == EAGAIN) {
      pollfd output{STDOUT_FILENO, POLLOUT, 0};
      poll(&output, 1, -1);
    } else if (errno != EINTR) {
      return;
    }
  }
}

void GiveBack() {
  if (!is_borrowed.exchange(false)) return;
  tcsetattr(STDIN_FILENO, TCSANOW, &original_modes);
  SendAll(kLeaveScreen);
}

// In the background this stops the process until it is in the foreground, and only then are the
// modes those that the shell wants back.
bool TakeOver() {
  if (!is_borrowed && (tcdrain(STDOUT_FILENO) != 0 && errno != EINTR)) return false;
  if (!is_borrowed && tcgetattr(STDIN_FILENO, &original_modes) != 0) return false;
  termios modes = original_modes;
  modes.c_lflag &= ~(ICANON | ECHO | IEXTEN);
  modes.c_iflag &= ~IXON;
  modes.c_cc[VMIN] = 1;
  modes.c_cc[VTIME] = 0;
  const bool was_borrowed = is_borrowed.exchange(true);
  tcsetattr(STDIN_FILENO, TCSANOW, &modes);
  if (!was_borrowed) SendAll(kEnterScreen);
  return true;
}

void GiveBackAndDie(int signal) {
  GiveBack();
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

void NoteSignal(int signal) {
  const int error = errno;
  (signal == SIGTSTP ? wants_suspend : signal == SIGCONT ? was_continued : needs_redraw) = true;
  Terminal::Wake();
  errno = error;
}

// One that the parent chose to ignore, as nohup does, stays ignored.
void HandleWith(int signal, void (*handler)(int)) {
  if (std::signal(signal, handler) == SIG_IGN) std::signal(signal, SIG_IGN);
}

void Suspend() {
  GiveBack();
  std::signal(SIGTSTP, SIG_DFL);
  std::raise(SIGTSTP);
  std::signal(SIGTSTP, NoteSignal);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Terminal>> Terminal::Borrow() {
  if (wake_descriptor < 0) wake_descriptor = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
  if (wake_descriptor < 0) return absl::ErrnoToStatus(errno, "tui cannot wait for its reader");
  for (const int signal : kFatalSignals) HandleWith(signal, GiveBackAndDie);
  HandleWith(SIGTSTP, NoteSignal);
  for (const int signal : {SIGWINCH, SIGCONT}) std::signal(signal, NoteSignal);
  if (!TakeOver()) return absl::ErrnoToStatus(errno, "tui cannot use this terminal");
  return std::unique_ptr<Terminal>(new Terminal());
}

Terminal::~Terminal() {
  GiveBack();
  HandleWith(SIGTSTP, SIG_DFL);
}

Extent Terminal::extent() const {
  constexpr size_t kLargest = 1000;
  winsize size{};
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_col == 0 || size.ws_row == 0)
    return {};
  return {std::min<size_t>(size.ws_col, kLargest), std::min<size_t>(size.ws_row, kLargest)};
}

void Terminal::Send(std::string_view bytes) const { SendAll(bytes); }

void Terminal::Wake() { eventfd_write(wake_descriptor, 1); }

Terminal::News Terminal::Wait() {
  // Long enough for the rest of an arrow key to cross a slow link.
  constexpr int kRestOfKeyMs = 100;
  pollfd sources[] = {{STDIN_FILENO, POLLIN, 0}, {wake_descriptor, POLLIN, 0}};
  const int ready = poll(sources, 2, unread_.empty() ? -1 : kRestOfKeyMs);
  eventfd_t count = 0;
  eventfd_read(wake_descriptor, &count);

  News news;
  const bool suspends = wants_suspend.exchange(false);
  if (suspends) Suspend();
  if (was_continued.exchange(false) || suspends) return {.is_stale = true, .is_gone = !TakeOver()};
  news.is_stale = needs_redraw.exchange(false);
  if (ready > 0 && sources[0].revents != 0) {
    char bytes[512];
    const ssize_t size = read(STDIN_FILENO, bytes, sizeof(bytes));
    if (size > 0) unread_.append(bytes, size);
    news.is_gone = size == 0 || (size < 0 && errno != EINTR && errno != EAGAIN);
  }
  news.keys = TakeKeys(unread_, ready == 0);
  return news;
}

}  // namespace vramshim::tui
