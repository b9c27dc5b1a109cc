#include "launcher/supervisor.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

namespace vramshim::launch {

Supervisor::Supervisor() {
  sigfillset(&handled_);
  // The shell stops and continues the whole group, and must see this process stop too.
  for (const int signal : {SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT}) sigdelset(&handled_, signal);
  sigprocmask(SIG_BLOCK, &handled_, &callers_mask_);
  // While SIGCHLD is ignored, the kernel throws exit statuses away.
  const struct sigaction standard = {};
  sigaction(SIGCHLD, &standard, &callers_sigchld_);
}

pid_t Supervisor::Start(const Child& child) const {
  std::vector<std::string> words = child.words;
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);

  int failure[2];
  if (pipe2(failure, O_CLOEXEC) != 0) return -1;
  const pid_t parent = getpid();
  const pid_t pid = fork();
  int error = pid < 0 ? errno : 0;
  if (pid == 0) {
    // SIGKILL cannot be passed on, and whoever sends it means the command.
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) raise(SIGKILL);
    for (const auto& [name, value] : child.variables) setenv(name.c_str(), value.c_str(), 1);
    if (child.writes_to_stderr) dup2(STDERR_FILENO, STDOUT_FILENO);
    sigaction(SIGCHLD, &callers_sigchld_, nullptr);
    sigset_t mask = callers_mask_;
    if (child.blocks_sigterm) sigaddset(&mask, SIGTERM);
    sigprocmask(SIG_SETMASK, &mask, nullptr);
    execvp(arguments[0], arguments.data());
    error = errno;
    [[maybe_unused]] const ssize_t written = write(failure[1], &error, sizeof(error));
    _exit(EXIT_FAILURE);
  }
  close(failure[1]);
  if (pid > 0 && read(failure[0], &error, sizeof(error)) > 0) waitpid(pid, nullptr, 0);
  close(failure[0]);
  errno = error;
  return error == 0 ? pid : -1;
}

int Supervisor::Wait(pid_t child, const Observer& observer) const {
  for (;;) {
    siginfo_t signal;
    if (sigwaitinfo(&handled_, &signal) < 0) continue;
    if (signal.si_signo != SIGCHLD) {
      PassOn(signal, child, observer);
      continue;
    }
    int status = 0;
    for (pid_t pid = 0; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
      if (pid != child) {
        if (observer.on_orphan) observer.on_orphan(pid, status);
        continue;
      }
      // What was sent to the whole group may have ended the child before it was noticed here.
      for (const timespec now = {}; sigtimedwait(&handled_, &signal, &now) > 0;) {
        if (signal.si_signo != SIGCHLD) PassOn(signal, 0, observer);
      }
      return status;
    }
  }
}

void Supervisor::PassOn(const siginfo_t& signal, pid_t child, const Observer& observer) const {
  const int number = signal.si_signo;
  const bool from_kernel = signal.si_code == SI_KERNEL;
  // Our own failed writes raise SIGPIPE and SIGXFSZ.
  if (signal.si_code == SI_USER && signal.si_pid == getpid()) return;
  if (observer.on_signal && number != SIGWINCH) observer.on_signal(number);
  // A terminal signals its whole group, except that a hang-up goes to the session's leader.
  const bool child_has_it =
      from_kernel && (number == SIGINT || number == SIGQUIT || number == SIGWINCH ||
                      (number == SIGHUP && getsid(0) != getpid()));
  if (child > 0 && !(child_has_it && getpgid(child) == getpgrp())) kill(child, number);
}

void EndLike(int wait_status) {
  if (WIFEXITED(wait_status)) std::exit(WEXITSTATUS(wait_status));
  const int number = WTERMSIG(wait_status);
  // A core file of ours would replace the command's.
  prctl(PR_SET_DUMPABLE, 0);
  std::signal(number, SIG_DFL);
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, number);
  sigprocmask(SIG_UNBLOCK, &only, nullptr);
  raise(number);
  // PID 1 cannot die by its own signal.
  constexpr int kShellSignalBase = 128;
  std::exit(kShellSignalBase + number);
}

}  // namespace vramshim::launch
