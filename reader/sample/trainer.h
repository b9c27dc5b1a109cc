// One rank of the made-up job: a transformer of 1.3 billion parameters, in bfloat16, under AdamW.
#pragma once

#include <cstdint>
#include <optional>

#include "reader/sample/sample.h"

namespace vramshim::sample {

struct Outcome {
  enum class Ending : uint8_t { kFinished, kRanOut, kKilled };
  Ending ending = Ending::kFinished;
  uint32_t steps = 0;  // Completed.
  uint64_t end_ns = 0;
};

uint64_t DeviceBytes(const Plan& plan);
// The one that the scenario befalls.
uint32_t UnluckyRank(const Plan& plan);

// What will become of that rank. The end of a healthy run is good to a second.
Outcome Rehearse(const Plan& plan);

// The other ranks need the unlucky one's outcome: they wait for it in vain, and are then killed.
// Ranks keep in step, as if they shared a clock.
Outcome Train(const Plan& plan, uint32_t rank, uint64_t start_unix_ns,
              const std::optional<Outcome>& failure);

}  // namespace vramshim::sample
