#include "reader/cli/watch/alert_command.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "reader/cli/invocation.h"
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
  std::vector<char*> environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (!std::string_view(*entry).starts_with("VRAMSHIM_ALERT_")) environment.push_back(*entry);
  }
  for (std::string& variable : variables) environment.push_back(variable.data());
  environment.push_back(nullptr);
  std::string words[] = {"sh", "-c"};
  char* const arguments[] = {words[0].data(), words[1].data(), command_.data(), nullptr};

  // Its output must not land among the rows.
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  pid_t pid = 0;
  const int error =
      posix_spawn(&pid, "/bin/sh", &actions, &attributes, arguments, environment.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error == 0) {
    running_.push_back(pid);
  } else {
    Complain(absl::StrCat("--exec cannot run /bin/sh: ", std::strerror(error), "."));
  }
}

}  // namespace vramshim::watch
