// The memory cgroup of this process, version 1 or 2.
#pragma once

#include <climits>
#include <cstddef>
#include <string_view>

#include "common/probe/lines.h"

namespace vramshim::probe {

struct CgroupMemory {
  Figure used;
  Figure reclaimable;  // The part of `used` that is file cache.
  Figure limit;        // Empty if none is in sight.
  Figure oom_kills;
};

class Cgroup {
 public:
  // `root` is put before every path, /proc/self included.
  explicit Cgroup(const char* root = "");

  // Empty if there is none, or it is not mounted here.
  std::string_view folder() const { return folder_; }

  // Of the group or ancestor with the least room under its limit: schedulers limit a job, and
  // put its tasks in groups beneath. With no limit, of the innermost group that keeps count.
  CgroupMemory Read() const;

 private:
  CgroupMemory ReadLevel(std::string_view folder) const;

  char folder_[PATH_MAX] = {};
  size_t mount_size_ = 0;  // How much of `folder_` is the mount point.
  bool is_v1_ = false;
};

}  // namespace vramshim::probe
