// What a bundle keeps beside another tool's file: all that its place and the options told about it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "reader/input/import/importer.h"

namespace vramshim::bundle {

// In a folder of its own with that file, or among the files of a tool's folder.
inline constexpr std::string_view kOriginFile = "vramshim-origin.json";

struct InputOrigin {
  struct Process {
    std::string job;
    std::optional<int64_t> rank;
    std::optional<int64_t> pid;
  };

  std::string columns;             // As in ImportOptions.
  std::vector<Process> processes;  // Those that were chosen. The file may hold more.
};

absl::StatusOr<InputOrigin> ReadOrigin(const std::string& path);

// Keeps the chosen processes, and gives them the jobs and ranks that they had.
void RestoreOrigin(const InputOrigin& origin, ImportedSources& sources);

}  // namespace vramshim::bundle
