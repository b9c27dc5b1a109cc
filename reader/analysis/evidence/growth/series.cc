#include "reader/analysis/evidence/growth/series.h"

#include <algorithm>

namespace vramshim {
namespace {

// Enough to draw, and to leave several levels in each part.
constexpr size_t kMaxLevels = 64;
// More parts would each be shorter than the teeth of an ordinary saw, such as an epoch.
constexpr size_t kMaxParts = 8;
// Two jumps can be warm-up, so it takes three. They need four parts, after that of the start-up.
constexpr size_t kMinRisesOfFloor = 3;
constexpr size_t kMinParts = kMinRisesOfFloor + 2;

}  // namespace

void Floors::Add(const Holding& level) {
  if (room_ != 0) {
    --room_;
    if (level.bytes < levels_.back().bytes) levels_.back() = level;
    return;
  }
  if (levels_.size() == kMaxLevels) {
    for (size_t i = 0; i < kMaxLevels / 2; ++i) {
      levels_[i] = std::ranges::min(levels_[2 * i], levels_[(2 * i) + 1], {}, &Holding::bytes);
    }
    levels_.resize(kMaxLevels / 2);
    stride_ *= 2;
  }
  levels_.push_back(level);
  room_ = stride_ - 1;
}

std::optional<Rise> FindRisingFloor(std::span<const Holding> levels, Measure measure) {
  const size_t parts = std::min(kMaxParts, levels.size() / 2);
  if (parts < kMinParts) return std::nullopt;
  std::vector<Holding> floors;
  for (size_t i = 0; i < parts; ++i) {
    const size_t begin = i * levels.size() / parts;
    const size_t end = (i + 1) * levels.size() / parts;
    floors.push_back(std::ranges::min(levels.subspan(begin, end - begin), {}, measure));
  }
  // The first part holds the start-up.
  const uint64_t start = floors[1].*measure;
  const uint64_t middle = floors[(parts + 1) / 2].*measure;
  const uint64_t end = floors.back().*measure;
  if (middle <= start || end <= middle || 3 * (end - middle) < middle - start) return std::nullopt;
  const uint64_t noise = (end - start) / (4 * parts);
  size_t rises = 0;
  for (size_t i = 2; i < parts; ++i) {
    if (floors[i].*measure + noise < floors[i - 1].*measure) return std::nullopt;
    if (floors[i].*measure > floors[i - 1].*measure + noise) ++rises;
  }
  // A flat end means that it has levelled off, unless it was flat at times before too.
  const bool ends_flat = end <= floors[parts - 2].*measure + noise;
  const bool was_steady = rises == parts - 3;
  if (rises < kMinRisesOfFloor || end <= floors[parts - 3].*measure + noise ||
      (ends_flat && was_steady)) {
    return std::nullopt;
  }
  return Rise{floors[1], floors.back()};
}

void Records::Add(const Holding& level, Measure measure) {
  if (level.*measure <= last.*measure) {
    deepest_fall = std::max(deepest_fall, last.*measure - level.*measure);
    return;
  }
  if (++count == 1) first = level;
  if (count == 2) second = level;
  if (count == 3) longest_rounds = longest_activity = longest_steps = 0;
  if (count >= 2) {
    longest_rounds = std::max(longest_rounds, level.round - last.round);
    longest_activity = std::max(longest_activity, level.activity - last.activity);
    longest_steps = std::max(longest_steps, level.step - std::min(level.step, last.step));
  }
  last = level;
}

}  // namespace vramshim
