#pragma once

#include <iosfwd>
#include <string>
#include <vector>

#include "absl/status/status.h"

namespace vramshim::bundle {

// Writes those files of `folder`, in that order, as a gzipped tar archive with them under `top`.
// The archive names no owner.
absl::Status WriteArchive(const std::string& folder, const std::vector<std::string>& files,
                          const std::string& top, std::ostream& out);

}  // namespace vramshim::bundle
