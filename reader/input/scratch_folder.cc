#include "reader/input/scratch_folder.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <utility>

#include "absl/strings/str_cat.h"

namespace vramshim {
namespace {

// Removes the folder once its input ends. Ctrl-C and a closed pipe run no destructor.
pid_t StartJanitor(std::string folder, int input) {
  std::string words[] = {"sh", "-c", "read _; exec rm -rf -- \"$0\""};
  char* const arguments[] = {words[0].data(), words[1].data(), words[2].data(), folder.data(),
                             nullptr};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
  for (const int output : {STDOUT_FILENO, STDERR_FILENO}) {
    posix_spawn_file_actions_addopen(&actions, output, "/dev/null", O_WRONLY, 0);
  }
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  pid_t pid = 0;
  if (posix_spawn(&pid, "/bin/sh", &actions, &attributes, arguments, environ) != 0) pid = 0;
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return pid;
}

}  // namespace

std::string TemporaryRoot() {
  const char* const given = std::getenv("TMPDIR");
  return given != nullptr && *given == '/' ? given : "/tmp";
}

std::unique_ptr<ScratchFolder> ScratchFolder::Make(const std::string& parent) {
  std::string path = parent + "/.vramshim-scratch-XXXXXX";
  if (mkdtemp(path.data()) == nullptr) return nullptr;
  return std::unique_ptr<ScratchFolder>(new ScratchFolder(std::move(path)));
}

ScratchFolder::ScratchFolder(std::string path) : path_(std::move(path)) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return;
  janitor_ = StartJanitor(path_, ends[0]);
  close(ends[0]);
  lifeline_ = ends[1];
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
  if (janitor_ > 0) {
    kill(janitor_, SIGKILL);
    waitpid(janitor_, nullptr, 0);
  }
  close(lifeline_);
}

absl::Status CannotWriteScratch() {
  const std::string cause = std::strerror(errno);
  return absl::UnavailableError(absl::StrCat("A bundle's files cannot be put in ", TemporaryRoot(),
                                             ": ", cause, ". Set TMPDIR to a folder with room."));
}

}  // namespace vramshim
