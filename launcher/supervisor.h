// Runs children as if this process were not between them and their caller.
#pragma once

#include <sys/types.h>

#include <csignal>
#include <functional>
#include <string>
#include <vector>

#include "launcher/options.h"

namespace vramshim::launch {

struct Child {
  std::vector<std::string> words;
  std::vector<Assignment> variables;
  bool writes_to_stderr = false;  // In place of standard output, which is the job's.
  bool blocks_sigterm = false;
};

struct Observer {
  std::function<void(int signal)> on_signal;             // Before it is passed on.
  std::function<void(pid_t pid, int status)> on_orphan;  // Only PID 1 is given any.
};

// From its construction on, signals wait for Wait.
class Supervisor {
 public:
  Supervisor();

  // In this process group, with the caller's signal mask and dispositions. Negative, with errno
  // set, if it could not be started.
  pid_t Start(const Child& child) const;
  // Passes signals on until the child ends, and returns its wait status.
  int Wait(pid_t child, const Observer& observer = {}) const;

 private:
  void PassOn(const siginfo_t& signal, pid_t child, const Observer& observer) const;

  sigset_t handled_ = {};
  sigset_t callers_mask_ = {};
  struct sigaction callers_sigchld_ = {};
};

// Exits with that status, or dies by that signal.
[[noreturn]] void EndLike(int wait_status);

}  // namespace vramshim::launch
