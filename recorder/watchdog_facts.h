// Facts about the watchdog. Unlike its records, they outlast trimming.
#pragma once

#include <string_view>

namespace vramshim::fact {

// kLayerOn, or a sentence that says why it cannot act. Absent unless it was asked for.
inline constexpr std::string_view kWatchdog = "watchdog";
// So far.
inline constexpr std::string_view kWatchdogReleases = "watchdog.releases";
inline constexpr std::string_view kWatchdogReleasedBytes = "watchdog.released_bytes";

}  // namespace vramshim::fact
