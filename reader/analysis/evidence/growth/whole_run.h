#pragma once

#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include "reader/analysis/evidence/growth/growth.h"

namespace vramshim {

// The first record is only a variable that outlives its round, and two more can be a prefetch.
inline constexpr uint64_t kMinRises = 4;
// Requests of varied length set about this many records by chance in a few hundred rounds.
inline constexpr uint64_t kMinConcatenations = 6;
// Memory has been given back if it ever fell by more than this part of all that it rose.
inline constexpr uint64_t kFallDivisor = 4;

// What the rules of growth need to know of the whole run.
struct WholeRun {
  WholeRun(const Tallies& tallies, const ProcessInfo& info, uint32_t steps, Occasion occasion);

  const Tallies& tallies;
  Holding now;
  bool failed;
  bool should_have_freed;  // Python leaves its memory to the exit as a matter of course.
  bool model_ran;
  uint64_t weights = 0;       // Of the models that were built once.
  uint64_t weights_made = 0;  // How many blocks those models have had.
  uint64_t weight_blocks = 0;
  uint64_t allocations_in_models = 0;
  std::map<int, uint64_t> live_bytes;  // By device.
  uint64_t loop_end = 0;               // When the busiest lines last ran, by the clock `activity`.
  std::vector<std::pair<const Tally*, uint64_t>> swelling;  // Requests that rose, and by how much.

  bool HoldsMostOfItsDevice(const Tally& tally) const {
    return 2 * tally.bytes >= live_bytes.at(tally.device);
  }
};

}  // namespace vramshim
