// Adds what replay says of allocator settings to explain's advice.
#pragma once

#include "absl/status/status.h"
#include "reader/analysis/explain.h"

namespace vramshim::whatif {

// `reading` is of the verdict's process. It is read only if a setting could have cured its OOM.
absl::Status RecommendSetting(const Reading& reading, Explanation& explanation);

}  // namespace vramshim::whatif
