// The .vram file of vramwatch, which is about one GPU.
#pragma once

#include <optional>

#include "absl/status/statusor.h"
#include "reader/analysis/process/coverage.h"
#include "reader/model/replay.h"
#include "reader/output/json/writer.h"

namespace vramshim {

// With no device named, that with the highest peak.
absl::StatusOr<Coverage> WriteVram(const Reading& reading, std::optional<int> device,
                                   JsonWriter& json);

}  // namespace vramshim
