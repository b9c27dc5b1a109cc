// When a device that leaks will be full.
#pragma once

#include <optional>

#include "reader/analysis/evidence/growth/leaks.h"
#include "reader/analysis/evidence/tallies.h"

namespace vramshim {

// What the process's own allocations could have: the device, less what contexts, libraries and
// other processes hold. Nothing if its size is unknown.
std::optional<uint64_t> RoomOn(const Device& device, const Tallies& tallies,
                               const ProcessInfo& info);

std::optional<Forecast> ForecastOf(const DeviceLeaks& leaks, const Tallies& tallies,
                                   const Model& model, const ProcessInfo& info);

}  // namespace vramshim
