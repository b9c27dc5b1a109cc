#include "reader/analysis/evidence/growth/bounds.h"

#include <algorithm>

namespace vramshim {
namespace {

// The keys and values of two layers. A metric grows only its predictions and its targets.
constexpr uint64_t kFewestCacheTensors = 4;
// From 16 bits to 32, with room for the blocks' rounding.
constexpr uint64_t kWidening = 3;
// Smaller numbers divide another by chance too often, and so do larger multiples.
constexpr uint64_t kFewestMembers = 8;
constexpr uint64_t kMostUsesOfAMember = 4;

// A server captures a graph for each batch size in order, and keeps its inputs and outputs.
bool CapturesEachSize(const Growth& growth, const WholeRun& run) {
  const Records& records = growth.tally->carried->blocks;
  bool captures = false;
  bool is_in_order = false;
  for (const Tally& other : run.tallies.all()) {
    if (other.rounds < kMinRises || other.first_activity > growth.rise.from.activity ||
        other.last_activity + records.longest_activity < records.last.activity) {
      continue;
    }
    captures |= other.in_private_pool;
    // Any line will do, since a workspace may hide the sizes of those that are captured.
    const auto [least, most] = std::minmax(other.first_request, other.request);
    is_in_order |= most >= other.request_most && most / 2 >= least && !other.backs_segments;
  }
  return captures && is_in_order;
}

// Weights that were made beforehand go as fast as these come, as when a model is quantised. If
// it is cast to a wider type they go half as fast, but there is still one of these for each.
bool ReplacesWeights(const Growth& growth, const WholeRun& run) {
  const Carried& carried = *growth.tally->carried;
  const uint64_t gone = carried.built_freed_at_last - carried.built_freed_at_first;
  return gone != 0 &&
         (kWidening * gone) + carried.blocks.second.bytes >= carried.blocks.last.bytes &&
         (gone + carried.blocks.first.bytes >= carried.blocks.last.bytes ||
          carried.blocks.last.blocks <= run.weights_made) &&
         std::ranges::none_of(run.tallies.all(), [&](const Tally& other) {
           return MakesWeights(other.statement.activity) &&
                  other.last_activity >= growth.since.activity;
         });
}

// It takes the place of what other lines made, as when a population's members are replaced one by
// one, so that the device's floor hardly rises. A small leak could hide in that floor's noise.
bool ReplacesOtherLines(const Growth& growth, const WholeRun& run) {
  const auto gauges = run.tallies.gauges().find(growth.tally->device);
  if (gauges == run.tallies.gauges().end() || growth.tally->layer != Layer::kAllocator)
    return false;
  const auto& [from, to] = growth.rise;
  uint64_t early = ~uint64_t{0};
  uint64_t late = ~uint64_t{0};
  uint64_t highest = 0;
  for (const Holding& level : gauges->second.at_steps.levels()) {
    if (level.step < from.step || level.step > to.step) continue;
    uint64_t& floor = level.step - from.step < to.step - level.step ? early : late;
    floor = std::min(floor, level.bytes);
    highest = std::max(highest, level.bytes);
  }
  // Between the two halves, a leak would have raised the floor by half of its whole rise.
  const uint64_t risen = to.bytes - from.bytes;
  return std::max(early, late) <= highest && highest - early < risen / 2 &&
         late < early + (risen / 8) && early < late + (risen / 8);
}

// The keys and values of each layer grow with every token, until the generation ends.
bool IsCacheOfOneGeneration(const Growth& growth, const WholeRun& run) {
  const Tally& tally = *growth.tally;
  if (tally.statement.activity != Activity::kForward || (tally.flags & format::kGradEnabled) != 0) {
    return false;
  }
  uint64_t tensors = 0;
  for (const Tally& other : run.tallies.all()) {
    if (other.statement.stack == tally.statement.stack && other.carried &&
        other.carried->bytes.count > other.carried->blocks.count + 1) {
      tensors += other.carried->latest.blocks;
    }
  }
  return growth.pattern == Pattern::kConcatenation && tensors >= kFewestCacheTensors;
}

}  // namespace

bool WasGivenBackBeforeTrimming(const Growth& growth) {
  const Tally& tally = *growth.tally;
  if (!tally.past) return false;
  if (growth.pattern == Pattern::kConcatenation) {
    return std::max(tally.request, tally.previous_request) <= tally.past->largest;
  }
  // A pile may be replaced piece by piece as it grows, and so have no old survivors.
  const uint64_t most = tally.past->most;
  if (tally.survivors + (most / kFallDivisor) >= most && tally.most_blocks >= most + kMinRises) {
    return false;
  }
  // Had it never held more before, the most that it has held would have risen as its pile did.
  const uint64_t piled =
      growth.rise.to.blocks - std::min(growth.rise.to.blocks, (tally.survivors / 4) + 1);
  return tally.most_blocks + (piled / kFallDivisor) < tally.past->most_then + piled;
}

bool MayHaveBeenGivenBack(const Growth& growth, const WholeRun& run) {
  const Tally& tally = *growth.tally;
  const auto gauges = run.tallies.gauges().find(tally.device);
  if (run.tallies.knows_pasts() || !tally.carried || tally.layer != Layer::kAllocator ||
      gauges == run.tallies.gauges().end() || gauges->second.checkpoint_floor.empty()) {
    return false;
  }
  // Had it never held more before, the floor would since have risen by as much as it has.
  const std::vector<Holding>& floor = gauges->second.checkpoint_floor;
  uint64_t earlier = 0;
  for (const Holding& level : floor) {
    if (level.step != 0 && level.time_ns < growth.since.time_ns) {
      earlier = std::max(earlier, level.bytes);
    }
  }
  const uint64_t expected = earlier + tally.carried->before_detail.bytes;
  return earlier != 0 &&
         expected > floor.back().bytes + growth.since.bytes + (growth.bytes / kFallDivisor);
}

bool HasKnownEnd(const Growth& growth, const WholeRun& run) {
  const Tally& tally = *growth.tally;
  // Some parameters are used, and get their state, only now and then.
  if (tally.statement.activity == Activity::kOptimizer) return growth.bytes <= run.weights;
  if (SpansSteps(growth.rise)) return ReplacesOtherLines(growth, run);
  if (!run.model_ran && tally.layer == Layer::kAllocator) {
    // The data or the cache of a model that has yet to run.
    if (growth.pattern == Pattern::kHoard && run.weights != 0) return true;
    // A loop over its weights, which ends when each has been converted or copied.
    if (growth.pattern != Pattern::kConcatenation && growth.rise.to.blocks <= run.weights_made) {
      return true;
    }
  }
  return tally.carried && (CapturesEachSize(growth, run) || ReplacesWeights(growth, run) ||
                           IsCacheOfOneGeneration(growth, run));
}

bool WasJoined(const Growth& growth, const WholeRun& run) {
  return std::ranges::any_of(run.tallies.all(), [&](const Tally& other) {
    return other.first_activity >= growth.tally->last_activity && &other != growth.tally &&
           !other.backs_segments && other.request >= growth.bytes - (growth.bytes / 8);
  });
}

bool WasGoneThrough(const Growth& growth, const WholeRun& run) {
  const Tally& tally = *growth.tally;
  if (run.failed || tally.rounds < kFewestMembers || growth.pattern != Pattern::kPile) return false;
  return std::ranges::any_of(run.tallies.all(), [&](const Tally& other) {
    // A first member may have been made before the loop.
    const auto is_for_each = [&](uint64_t members) {
      return other.allocations % members == 0 && other.allocations <= kMostUsesOfAMember * members;
    };
    return other.first_activity > tally.last_activity && other.first_step == run.now.step &&
           other.allocations != 0 && other.layer == Layer::kAllocator &&
           (is_for_each(tally.rounds) || is_for_each(tally.rounds + 1));
  });
}

}  // namespace vramshim
