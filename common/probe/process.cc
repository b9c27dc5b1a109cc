#include "common/probe/process.h"

#include <algorithm>
#include <cstdio>

#include "common/probe/lines.h"

namespace vramshim::probe {

ProcPath::ProcPath(uint32_t pid, const char* file) {
  std::snprintf(text_, sizeof(text_), "/proc/%u/%s", pid, file);
}

std::optional<ProcessStatus> ReadProcessStatus(uint32_t pid) {
  // The name, in brackets, may hold anything but a null byte.
  Lines file(ProcPath(pid, "stat").c_str(), '\0');
  std::string_view text;
  if (!file.Next(text)) return std::nullopt;
  TakeUntil(text, '(');
  const size_t name_size = text.rfind(") ");
  if (name_size == std::string_view::npos) return std::nullopt;
  ProcessStatus status = {.pid = pid};
  std::copy_n(text.data(), std::min(name_size, sizeof(status.name) - 1), status.name);
  text.remove_prefix(name_size + 2);

  enum Field : uint8_t { kState = 3, kParent = 4, kGroup = 5, kSession, kTerminal, kStart = 22 };
  for (int field = kState; field <= kStart; ++field) {
    const uint64_t value = LeadingNumber(TakeUntil(text, ' ')).value_or(0);
    if (field == kParent) status.parent = value;
    if (field == kGroup) status.group = value;
    if (field == kSession) status.session = value;
    if (field == kTerminal) status.has_terminal = value != 0;
    if (field == kStart) status.start_ticks = value;
  }
  return status;
}

}  // namespace vramshim::probe
