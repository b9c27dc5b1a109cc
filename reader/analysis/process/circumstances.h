// What others saw of a process's end: vramshim-run, and the scheduler.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "reader/input/source.h"

namespace vramshim {

// All empty for a process that still runs or ended well.
struct Circumstances {
  // By the kernel, in the cgroup of vramshim-run, while its command ran.
  std::optional<uint64_t> oom_kills;
  std::optional<uint64_t> cgroup_limit;
  // The rest is set only if the process was still alive then.
  std::optional<int> stop_signal;  // It reached vramshim-run.
  std::string slurm_state;
  bool hit_time_limit = false;

  bool was_stopped() const { return hit_time_limit || stop_signal; }
};

// One of the figures that vramshim-run wrote down, by its key in the witness file.
std::optional<uint64_t> Witnessed(const ProcessInfo& process, std::string_view key);

// May run sacct.
Circumstances CircumstancesOf(const ProcessInfo& process);

}  // namespace vramshim
