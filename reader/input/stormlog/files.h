// The files that hold Stormlog's events: JSON in its several shapes, and CSV.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "reader/input/stormlog/session.h"

namespace vramshim::stormlog {

// From a file's decoded head.
bool HoldsEvents(std::string_view head);

// `like` gives the collector and the device for a timeline, which is only arrays of figures.
absl::Status ReadEvents(const std::string& path, std::function<void(double)> on_progress,
                        const Record& like, Sessions& sessions);

}  // namespace vramshim::stormlog
