// What a process's facts say.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "reader/input/source.h"

namespace vramshim {

std::optional<std::string> FindFact(const Facts& facts, std::string_view name);
// Nothing if it is missing, or no number.
std::optional<uint64_t> FindNumber(const Facts& facts, std::string_view name);
// The facts whose names begin so, without that beginning.
Facts FactsUnder(const Facts& facts, std::string_view prefix);
bool LayerIsOn(const ProcessInfo& info, std::string_view layer);
// False for a snapshot that shows one moment only.
inline bool HasHistory(const ProcessInfo& info) { return !info.starts_late || info.events != 0; }

struct DeviceIdentity {
  int index = 0;
  std::optional<std::string> name;
  std::optional<std::string> uuid;
  std::optional<uint64_t> total_bytes;
};
DeviceIdentity IdentifyDevice(const ProcessInfo& info, int index);

std::string ProcessName(const ProcessInfo& info);     // "rank 2 (pid 77)"
std::string DescribeEnding(const ProcessInfo& info);  // "exited with status 1"
// Whether an allocation failed, as far as that is known without reading its events.
bool RanOut(const ProcessInfo& info);
// It was killed, or exited with a status other than 0.
bool EndedBadly(const ProcessInfo& info);
// It ended badly, and not as a process does that someone else stops.
bool Crashed(const ProcessInfo& info);

// What a source can tell at all, so that its silence is not taken for a finding.

// Whether another tool wrote it. Those keep no count of what they lose.
bool IsImported(const ProcessInfo& info);
// Whether that tool reads totals now and then, and knows no blocks.
bool IsPolled(const ProcessInfo& info);
bool SeesOoms(const ProcessInfo& info);
// False for a tool that watched only host memory.
bool SeesGpus(const ProcessInfo& info);
// False where silence about the ending means nothing, as in a snapshot.
bool TellsEnding(const ProcessInfo& info);

// What the program last gave set_per_process_memory_fraction() for this device, if anything.
std::optional<double> RecordedMemoryFraction(const ProcessInfo& info, int device);

// The same, if it is below 1 and is what capped the allocator at `limit` bytes.
std::optional<double> MemoryFractionBehind(const ProcessInfo& info, int device, uint64_t limit);

}  // namespace vramshim
