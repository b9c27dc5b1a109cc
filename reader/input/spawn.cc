#include "reader/input/spawn.h"

#include <fcntl.h>
#include <spawn.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

namespace vramshim {
namespace {

std::vector<char*> Pointers(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace

pid_t Spawn(std::vector<std::string> words, SpawnOptions options) {
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (options.replaced.empty() || !std::string_view(*entry).starts_with(options.replaced)) {
      options.variables.emplace_back(*entry);
    }
  }
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  int stream = STDIN_FILENO;
  for (const std::optional<int> ours : {options.input, options.output, options.errors}) {
    if (ours) {
      posix_spawn_file_actions_adddup2(&actions, *ours, stream++);
    } else {
      posix_spawn_file_actions_addopen(&actions, stream++, "/dev/null", O_RDWR, 0);
    }
  }
  sigset_t none, all;
  sigemptyset(&none);
  sigfillset(&all);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setsigdefault(&attributes, &all);
  constexpr int kDetach = POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF;
  posix_spawnattr_setflags(
      &attributes, options.is_detached ? POSIX_SPAWN_SETSIGMASK | kDetach : POSIX_SPAWN_SETSIGMASK);
  pid_t pid = 0;
  const int error = posix_spawnp(&pid, words[0].c_str(), &actions, &attributes,
                                 Pointers(words).data(), Pointers(options.variables).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  errno = error;
  return error == 0 ? pid : 0;
}

}  // namespace vramshim
