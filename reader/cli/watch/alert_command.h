// watch --exec.
#pragma once

#include <sys/types.h>

#include <deque>
#include <string>
#include <vector>

#include "reader/analysis/watch/status.h"

namespace vramshim::watch {

// Runs a shell command for each alert, a few at a time, and never makes the watcher wait. The
// alert reaches it in variables only, so no name in a recording can become a command.
class AlertCommand {
 public:
  explicit AlertCommand(std::string command) : command_(std::move(command)) {}

  void Add(const Alert& alert);
  // Starts what there is room for. Returns whether any is still to end.
  bool Advance();

 private:
  void Start(std::vector<std::string> variables);

  std::string command_;
  std::deque<std::vector<std::string>> waiting_;
  std::vector<pid_t> running_;
};

}  // namespace vramshim::watch
