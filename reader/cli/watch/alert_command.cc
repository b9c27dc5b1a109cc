#include "reader/cli/watch/alert_command.h"

#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "reader/cli/invocation.h"
#include "reader/input/spawn.h"
#include "reader/output/reports/watch.h"

namespace vramshim::watch {

void AlertCommand::Add(const Alert& alert) {
  constexpr size_t kMaxWaiting = 10'000;
  if (waiting_.size() < kMaxWaiting) {
    waiting_.push_back(VariablesOf(alert));
  } else {
    Complain("--exec has fallen too far behind, and is not run for this alert.");
  }
}

bool AlertCommand::Advance() {
  std::erase_if(running_, [](pid_t pid) {
    int status = 0;
    if (waitpid(pid, &status, WNOHANG) == 0) return false;
    if (WIFSIGNALED(status)) {
      Complain(absl::StrCat("--exec's command was killed by signal ", WTERMSIG(status), "."));
    } else if (status != 0) {
      Complain(absl::StrCat("--exec's command exited with status ", WEXITSTATUS(status), "."));
    }
    return true;
  });
  constexpr size_t kMaxRunning = 4;
  for (; !waiting_.empty() && running_.size() < kMaxRunning; waiting_.pop_front()) {
    Start(std::move(waiting_.front()));
  }
  return !running_.empty();
}

void AlertCommand::Start(std::vector<std::string> variables) {
  // Its output must not land among the rows.
  const pid_t pid = Spawn({"/bin/sh", "-c", command_}, {.output = STDERR_FILENO,
                                                        .errors = STDERR_FILENO,
                                                        .replaced = "VRAMSHIM_ALERT_",
                                                        .variables = std::move(variables)});
  if (pid != 0) {
    running_.push_back(pid);
  } else {
    Complain(absl::StrCat("--exec cannot run /bin/sh: ", std::strerror(errno), "."));
  }
}

}  // namespace vramshim::watch
