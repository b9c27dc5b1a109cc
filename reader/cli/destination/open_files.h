// Finds out who has a file open, since a file that is being written is somebody's log.
#pragma once

#include <sys/stat.h>
#include <sys/types.h>

#include <optional>
#include <string>

namespace vramshim {

struct LinkEnd {
  std::string path;  // It need not exist.
  // The links lead to a descriptor, as /dev/stderr, /dev/fd/3 and /proc/7/fd/1 do.
  bool is_descriptor = false;
  std::optional<int> own_descriptor;
};

LinkEnd FollowLinks(const std::string& path);

bool IsOpenAs(int descriptor, const struct stat& file);

// One through which this process can write to the file.
std::optional<int> FindOwnDescriptor(const struct stat& file);

// Another process that has it open for writing. Only the user's own on this host can be seen.
std::optional<pid_t> FindWriter(const std::string& real_path);

}  // namespace vramshim
