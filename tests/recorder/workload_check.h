#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "reader/input/source.h"
#include "tests/recorder/workload.h"

namespace vramshim::workload {

struct Findings {
  std::string fault;  // The first way in which the recording differs from the workload.
  ProcessInfo info;
  std::vector<Damage> damage;
  bool lossy = false;  // It says so itself, and then only invented events are faults.
  uint64_t events_read = 0;
  std::array<uint64_t, kMaxThreads> next_operation = {};  // The first that is not in it.
};

// Checks that each thread's history is whole and unaltered, and what is live at its end exact.
Findings Check(const std::filesystem::path& recording);

// Adds a fault unless each thread's history ends with what had returned, or with one more,
// and the counts of stored and lost events add up to that.
void CheckAgainst(const Progress& progress, Findings& findings);

struct DiskUse {
  uint64_t files = 0;
  uint64_t bytes = 0;
};
DiskUse MeasureFolder(const std::filesystem::path& folder);

}  // namespace vramshim::workload
