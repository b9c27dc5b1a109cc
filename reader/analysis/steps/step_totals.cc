#include "reader/analysis/steps/step_totals.h"

#include <algorithm>

namespace vramshim {

std::optional<double> StepTotals::data_wait_share() const {
  if (whole.time_ns == 0) return std::nullopt;
  return static_cast<double>(data_wait_ns) / static_cast<double>(whole.time_ns);
}

StepTotals AddUp(std::span<const Step> steps) {
  constexpr size_t kMaxValues = 256;
  StepTotals totals;
  for (const Step& step : steps) {
    if (totals.count++ == 0) totals.first = step.number;
    totals.last = step.number;
    totals.complete &= step.complete;
    totals.whole.Add(step.whole);
    totals.data_wait_ns += step.data_wait_ns;
    totals.backward_passes += step.backward_passes;
    totals.skipped_updates += step.skipped_updates;
    for (size_t i = 0; i < kPhaseCount; ++i) totals.phases[i].Add(step.phases[i]);
    for (const auto& [path, stretch] : step.named_phases) totals.named_phases[path].Add(stretch);
    for (const auto& [name, value] : step.values) {
      const auto known = std::ranges::find(totals.values, name, &ValueRange::name);
      if (known != totals.values.end()) {
        known->last = value;
      } else if (totals.values.size() < kMaxValues) {
        totals.values.push_back({name, value, value});
      }
    }
  }
  return totals;
}

std::span<const Step> TypicalSteps(std::span<const Step> steps) {
  if (steps.size() > 1 && !steps.back().complete) steps = steps.first(steps.size() - 1);
  if (steps.size() > 1 && (steps.front().number == 1 || !steps.front().complete)) {
    steps = steps.subspan(1);
  }
  return steps;
}

std::vector<StepTotals> Condense(std::span<const Step> steps, size_t rows) {
  std::vector<StepTotals> runs;
  size_t head = steps.size();
  size_t tail = 0;
  size_t length = 1;
  if (steps.size() > rows) {
    const bool has_room = rows >= 6;
    head = has_room ? 2 : 0;
    tail = (has_room ? 1 : 0) + (steps.back().complete ? 0 : 1);
    const size_t middle_rows = std::max(rows, head + tail + 1) - head - tail;
    length = std::max<size_t>((steps.size() - head - tail + middle_rows - 1) / middle_rows, 1);
  }
  for (size_t at = 0; at < steps.size();) {
    const size_t middle_end = steps.size() - tail;
    const size_t count = at < head || at >= middle_end ? 1 : std::min(length, middle_end - at);
    runs.push_back(AddUp(steps.subspan(at, count)));
    at += count;
  }
  return runs;
}

}  // namespace vramshim
