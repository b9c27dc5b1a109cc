#include "common/probe/shares.h"

#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

namespace vramshim::probe {
namespace {

// Some drivers give the id of the thread that made the context. Signal 0 only asks.
bool IsOurs(uint32_t pid) { return syscall(SYS_tgkill, getpid(), pid, 0) == 0; }

// Pid 0 stands for a process that the driver knows to be outside our namespace.
bool IsForeign(const DeviceProcess& process) {
  return process.pid != 0 && getpgid(static_cast<pid_t>(process.pid)) < 0 && errno == ESRCH;
}

}  // namespace

bool IsInPidNamespace() {
  constexpr ino_t kFirstNamespace = 0xeffffffc;
  struct stat status = {};
  return stat("/proc/self/ns/pid", &status) != 0 || status.st_ino != kFirstNamespace;
}

Shares SplitUse(const DeviceUse& use, bool is_in_pid_namespace) {
  Shares shares;
  // Among the host's pids, one that equals ours is a stranger's.
  if (is_in_pid_namespace && std::ranges::any_of(use.processes(), IsForeign)) return shares;
  for (const DeviceProcess& process : use.processes()) {
    // A context is never free, so zero means that the driver does not know.
    if (process.used.value_or(0) == 0) continue;
    if (IsOurs(process.pid)) {
      shares.own = Sum(shares.own.value_or(0), process.used);
    } else if (shares.neighbour_count < Shares::kMaxNeighbours) {
      shares.neighbours[shares.neighbour_count++] = process;
    }
  }
  if (shares.own && use.used && use.reserved) {
    shares.others = *use.used - std::min(*shares.own, *use.used);
  }
  return shares;
}

}  // namespace vramshim::probe
