#pragma once

#include <filesystem>
#include <memory>
#include <vector>

#include "absl/status/status.h"
#include "reader/input/source.h"

namespace vramshim::vseg {

// Adds the processes that these files, all of one folder, belong to. Fails on a newer format.
absl::Status OpenRecordings(const std::vector<std::filesystem::path>& files,
                            std::vector<std::unique_ptr<Source>>& sources,
                            std::vector<Damage>& unreadable);

}  // namespace vramshim::vseg
