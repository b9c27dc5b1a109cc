// Several steps taken together.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "reader/analysis/steps/steps.h"

namespace vramshim {

struct ValueRange {
  std::string_view name;
  double first = 0;
  double last = 0;
};

// Sums, except that a peak is the highest.
struct StepTotals {
  uint32_t first = 0;
  uint32_t last = 0;
  int64_t count = 0;
  bool complete = true;
  Stretch whole;
  int64_t data_wait_ns = 0;
  uint64_t backward_passes = 0;
  uint64_t skipped_updates = 0;
  std::array<Stretch, kPhaseCount> phases;
  std::map<PathId, Stretch> named_phases;
  std::vector<ValueRange> values;  // In the order in which they first came.

  // Of the time, from 0 to 1.
  std::optional<double> data_wait_share() const;
};

StepTotals AddUp(std::span<const Step> steps);

// Those that show what a step is like. That leaves out the first, which sets things up, and any
// that is incomplete, unless none would be left.
std::span<const Step> TypicalSteps(std::span<const Step> steps);

// In at most about `rows` runs of steps. The first two, the last and an incomplete one stand alone.
std::vector<StepTotals> Condense(std::span<const Step> steps, size_t rows);

}  // namespace vramshim
