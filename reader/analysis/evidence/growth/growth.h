// Decides which stacks' memory keeps growing.
#pragma once

#include <cstdint>
#include <vector>

#include "reader/analysis/evidence/tallies.h"

namespace vramshim {

enum class Pattern : uint8_t {
  kPile,           // More blocks from round to round.
  kConcatenation,  // As many blocks, each larger than the one that it replaces.
  kHoard,          // More blocks, with no other work in between. It may be meant.
  kScattered,      // No stack piles up by itself, but the floor of the whole device rises.
};

struct Growth {
  const Tally* tally = nullptr;
  Pattern pattern = Pattern::kPile;
  Rise rise;           // Two levels from which to take its rate.
  uint64_t bytes = 0;  // What it held in the end.
  uint64_t blocks = 0;
  Holding since;
  bool is_joined = false;        // After its loop, all of it was put to use.
  bool others_grow_too = false;  // Other lines' requests rise along with this concatenation.
  bool may_be_refill = false;    // It would be a leak, but for what was trimmed and cannot be told.
};

// A failure cuts a run short, so less is asked of the evidence then.
enum class Occasion : uint8_t { kEnd, kFailure };

std::vector<Growth> FindGrowth(const Tallies& tallies, const ProcessInfo& info, uint32_t steps,
                               Occasion occasion);

// Whether the rise took enough steps for a rate per step to mean something.
inline bool SpansSteps(const Rise& rise) {
  return rise.to.step > rise.from.step &&
         (rise.to.step - rise.from.step >= 3 ||
          rise.to.step - rise.from.step >= rise.to.round - rise.from.round);
}

}  // namespace vramshim
