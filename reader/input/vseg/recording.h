#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "reader/input/cache.h"
#include "reader/input/source.h"
#include "reader/input/vseg/snapshot.h"

namespace vramshim::vseg {

// Facts from the files' header. Processes of one boot share a monotonic clock.
inline constexpr std::string_view kBootFact = "clock.boot";
inline constexpr std::string_view kMonotonicStartFact = "clock.start_ns";
// Why history was trimmed although the budget had room, in words that follow "Trimmed".
inline constexpr std::string_view kTrimmedEarlyFact = "trimmed_early";

// Adds the processes that these files, all of one folder, belong to. Fails on a newer format.
absl::Status OpenRecordings(const std::vector<std::filesystem::path>& files,
                            std::vector<std::unique_ptr<Source>>& sources,
                            std::vector<Damage>& unreadable, Cache* cache = nullptr);

// For those who need the files themselves. Nothing for another tool's file.
std::optional<Location> Locate(const ProcessInfo& info);
ProcessInfo Describe(const Location& location, const Snapshot& snapshot);

}  // namespace vramshim::vseg
