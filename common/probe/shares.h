// Tells this process's part of a device from everyone else's, where NVML's pids allow it.
#pragma once

#include <cstddef>

#include "common/probe/nvml.h"

namespace vramshim::probe {

struct Shares {
  static constexpr size_t kMaxNeighbours = 4;

  Figure own;
  Figure others;  // Includes processes that NVML does not list.
  size_t neighbour_count = 0;
  DeviceProcess neighbours[kMaxNeighbours];  // Largest first.
};

// Whether this process's pids differ from the host's, or might.
bool IsInPidNamespace();

Shares SplitUse(const DeviceUse& use, bool is_in_pid_namespace);

}  // namespace vramshim::probe
