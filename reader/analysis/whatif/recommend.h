// Brings what replay says of allocator settings together with explain's verdict.
#pragma once

#include "absl/status/status.h"
#include "reader/analysis/explain.h"
#include "reader/analysis/whatif.h"

namespace vramshim::whatif {

// `reading` is of the verdict's process. It is read only if a setting could have cured its OOM.
absl::Status RecommendSetting(const Reading& reading, Explanation& explanation);

// AskWhatIf, but a setting that would only put a leak's failure off is not recommended. After an
// OOM that something would have served, this takes one more pass.
absl::StatusOr<WhatIf> AskInLightOfVerdict(const Reading& reading, const WhatIfQuestion& question,
                                           Sites& sites);

}  // namespace vramshim::whatif
