#include "common/launch.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "common/probe/lines.h"
#include "common/probe/process.h"
#include "recorder/hash.h"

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

bool StartedWithOurs(const ProcessStatus& process, const char* variable) {
  return StartedWith(process, variable,
                     [&](std::string_view value) { return value == Variable(variable); });
}

bool StartedWithShim(const ProcessStatus& process) {
  return StartedWith(process, "LD_PRELOAD", [](std::string_view value) {
    return value.find("vramshim") != std::string_view::npos;
  });
}

// At its prompt, a shell gives each command a process group of its own.
bool WasTypedAt(const ProcessStatus& shell, const ProcessStatus& command) {
  return shell.has_terminal && shell.session == command.session && shell.group != command.group &&
         IsShell(shell);
}

// The nearest ancestor that did not inherit our rank is the one that handed it out. But the rank of
// an interactive shell, as under `srun --pty`, does not make its commands one launch.
ProcessStatus GiverOfRank(ProcessStatus process, const char* variable) {
  while (StartedWithOurs(process, variable)) {
    const std::optional<ProcessStatus> parent = probe::ReadProcessStatus(process.parent);
    if (!parent || (WasTypedAt(*parent, process) && StartedWithOurs(*parent, variable))) break;
    process = *parent;
  }
  return process;
}

// The outermost program that was started under the preload. Terminals, Jupyter and their kind
// give each command a process group of its own, and a shell script's commands are separate runs.
ProcessStatus Outermost(ProcessStatus process) {
  ProcessStatus outermost = process;
  while (const std::optional<ProcessStatus> parent = probe::ReadProcessStatus(process.parent)) {
    if (parent->group != process.group || !StartedWithShim(*parent)) break;
    process = *parent;
    if (!IsShell(process)) outermost = process;
  }
  return outermost;
}

// The vramshim-run whose command `process` is part of, be that a shell script.
std::optional<ProcessStatus> WitnessAbove(ProcessStatus process) {
  while (const std::optional<ProcessStatus> parent = probe::ReadProcessStatus(process.parent)) {
    if (parent->group != process.group) break;
    if (parent->name == std::string_view("vramshim-run")) return parent;
    process = *parent;
  }
  return std::nullopt;
}

bool WasTyped(ProcessStatus process) {
  if (!Variable("JPY_PARENT_PID").empty()) return true;  // Jupyter sets it for its kernels.
  while (const std::optional<ProcessStatus> parent = probe::ReadProcessStatus(process.parent)) {
    if (WasTypedAt(*parent, process)) return true;
    if (parent->session != process.session) break;
    process = *parent;
  }
  return false;
}

Text NameOf(const ProcessStatus& process) {
  // Pids come round again, and in containers they are the same every time.
  probe::Lines boot("/proc/sys/kernel/random/boot_id");
  std::string_view boot_id;
  boot.Next(boot_id);
  struct stat pids = {};
  stat("/proc/self/ns/pid", &pids);
  const uint64_t tag = HashMix(HashMix(HashText(boot_id), process.start_ticks), pids.st_ino);
  char tail[32];
  std::snprintf(tail, sizeof(tail), "-%u-%04x", process.pid, static_cast<uint16_t>(tag));
  return ShortHostName().Append(tail);
}

ProcessStatus ThisProcess() {
  const auto pid = static_cast<uint32_t>(getpid());
  return probe::ReadProcessStatus(pid).value_or(ProcessStatus{.pid = pid});
}

}  // namespace

Launch FindLaunch(const char* rank_variable) {
  const ProcessStatus self = ThisProcess();
  const ProcessStatus launcher =
      Outermost(rank_variable == nullptr ? self : GiverOfRank(self, rank_variable));
  Launch launch = {.name = NameOf(launcher),
                   .is_this_process = launcher.pid == self.pid,
                   .was_typed = WasTyped(launcher)};
  if (const std::optional<ProcessStatus> witness = WitnessAbove(launcher)) {
    launch.supervisor = NameOf(*witness);
  } else if (!launch.is_this_process && !IsShell(launcher) && StartedWithShim(launcher)) {
    launch.supervisor = launch.name;
  }
  return launch;
}

bool WasInherited(const char* variable) { return StartedWithOurs(ThisProcess(), variable); }

}  // namespace vramshim::shim
