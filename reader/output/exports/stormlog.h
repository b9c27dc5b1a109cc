// Stormlog's telemetry events, as `gpumemprof track --format json` writes them.
#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "reader/output/exports/polled_run.h"
#include "reader/output/json/writer.h"

namespace vramshim {

// As much of the run as Stormlog's analysis can bear: its time grows with the square of that.
absl::StatusOr<PolledRun> PollForStormlog(const Reading& reading, std::optional<int> device);

// Into an array that is open. Stormlog compares ranks only within one session, so the job is that.
void WriteStormlogEvents(const PolledRun& run, const ProcessInfo& info, int world_size,
                         const Symbols& symbols, JsonWriter& json);

}  // namespace vramshim
