#include "shim/system/launch.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "recorder/hash.h"
#include "shim/system/probe/lines.h"
#include "shim/system/probe/process.h"

namespace vramshim::shim {
namespace {

using probe::ProcessStatus;

constexpr std::string_view kShells[] = {"sh", "bash", "dash", "zsh", "ksh", "csh", "tcsh", "fish"};

// By its program, since a script's process has the script's name.
bool IsShell(const ProcessStatus& process) {
  char path[512];
  const ssize_t size = readlink(probe::ProcPath(process.pid, "exe").c_str(), path, sizeof(path));
  const std::string_view program(path, std::max<ssize_t>(size, 0));
  return std::ranges::count(kShells, Slice(program, program.rfind('/') + 1)) != 0;
}

// /proc shows the environment that a process started with, and not what it set later.
template <typename Accept>
bool StartedWith(const ProcessStatus& process, std::string_view variable, Accept accept) {
  probe::Lines entries(probe::ProcPath(process.pid, "environ").c_str(), '\0');
  for (std::string_view entry; entries.Next(entry);) {
    if (probe::TakeUntil(entry, '=') == variable) return accept(entry);
  }
  return false;
}

// The nearest ancestor that did not inherit our rank is the one that handed it out.
ProcessStatus GiverOfRank(ProcessStatus process, const char* variable) {
  const auto is_ours = [&](std::string_view value) { return value == Variable(variable); };
  while (StartedWith(process, variable, is_ours)) {
    const std::optional<ProcessStatus> parent = probe::ReadProcessStatus(process.parent);
    if (!parent) break;
    process = *parent;
  }
  return process;
}

// The outermost program that was started under the preload. Terminals, Jupyter and their kind
// give each command a process group of its own, and a shell script's commands are separate runs.
ProcessStatus Outermost(ProcessStatus process) {
  const auto has_shim = [](std::string_view value) {
    return value.find("vramshim") != std::string_view::npos;
  };
  ProcessStatus outermost = process;
  while (const std::optional<ProcessStatus> parent = probe::ReadProcessStatus(process.parent)) {
    if (parent->group != process.group || !StartedWith(*parent, "LD_PRELOAD", has_shim)) break;
    process = *parent;
    if (!IsShell(process)) outermost = process;
  }
  return outermost;
}

}  // namespace

Text NameOfLaunch(const char* rank_variable) {
  const auto pid = static_cast<uint32_t>(getpid());
  ProcessStatus launcher = probe::ReadProcessStatus(pid).value_or(ProcessStatus{.pid = pid});
  if (rank_variable != nullptr) launcher = GiverOfRank(launcher, rank_variable);
  launcher = Outermost(launcher);

  // Pids come round again, and in containers they are the same every time.
  probe::Lines boot("/proc/sys/kernel/random/boot_id");
  std::string_view boot_id;
  boot.Next(boot_id);
  char tail[32];
  std::snprintf(tail, sizeof(tail), "-%u-%04x", launcher.pid,
                static_cast<uint16_t>(HashMix(HashText(boot_id), launcher.start_ticks)));
  return ShortHostName().Append(tail);
}

}  // namespace vramshim::shim
