#include "reader/input/scratch_folder.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <utility>

#include "absl/strings/str_cat.h"
#include "reader/input/spawn.h"

namespace vramshim {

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
  // It removes the folder once its input ends. Ctrl-C and a closed pipe run no destructor.
  janitor_ = Spawn({"/bin/sh", "-c", "read _; exec rm -rf -- \"$0\"", path_},
                   {.input = ends[0], .is_detached = true});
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
