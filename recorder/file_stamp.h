// What stands in a format::Module for the build ID of a file that was linked without one.
#pragma once

#include <sys/stat.h>

#include <array>
#include <cinttypes>
#include <cstdio>
#include <string_view>

namespace vramshim::format {

inline constexpr std::string_view kStampPrefix = "stamp-";

// The size and the time of the last change. Whole seconds, as not every file system keeps more.
inline std::array<char, 48> StampOf(const struct stat& file) {
  std::array<char, 48> stamp;
  std::snprintf(stamp.data(), stamp.size(), "%s%" PRIx64 "-%" PRIx64, kStampPrefix.data(),
                static_cast<uint64_t>(file.st_size), static_cast<uint64_t>(file.st_mtime));
  return stamp;
}

}  // namespace vramshim::format
