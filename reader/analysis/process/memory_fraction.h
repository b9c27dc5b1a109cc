// What the program gave set_per_process_memory_fraction().
#pragma once

#include <cstdint>
#include <optional>

#include "reader/input/source.h"

namespace vramshim {

// The last one for this device, if any was recorded.
std::optional<double> RecordedMemoryFraction(const ProcessInfo& info, int device);

// The same, if it is below 1 and is what capped the allocator at `limit` bytes.
std::optional<double> MemoryFractionBehind(const ProcessInfo& info, int device, uint64_t limit);

}  // namespace vramshim
