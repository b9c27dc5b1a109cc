// A process's entry in /proc.
#pragma once

#include <cstdint>
#include <optional>

namespace vramshim::probe {

struct ProcessStatus {
  uint32_t pid;
  uint32_t parent;
  uint32_t group;
  uint32_t session;
  bool has_terminal;
  uint64_t start_ticks;  // Since boot.
  char name[16];
};

std::optional<ProcessStatus> ReadProcessStatus(uint32_t pid);

// "/proc/PID/FILE".
class ProcPath {
 public:
  ProcPath(uint32_t pid, const char* file);
  const char* c_str() const { return text_; }

 private:
  char text_[64];
};

}  // namespace vramshim::probe
