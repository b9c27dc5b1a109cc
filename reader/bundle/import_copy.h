#pragma once

#include <span>
#include <string>

#include "absl/status/status.h"
#include "reader/input/source.h"

namespace vramshim::bundle {

// Copies each of other tools' files that these processes were read from, once, into a job's folder.
// `columns` is as in ImportOptions.
absl::Status CopyImports(std::span<Source* const> processes, const std::string& columns,
                         const std::string& job_folder);

}  // namespace vramshim::bundle
