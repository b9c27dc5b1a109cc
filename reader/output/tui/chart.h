// A stacked timeline in cells.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "reader/output/tui/row.h"

namespace vramshim::tui {

inline constexpr size_t kChartMargin = 10;  // For the figures of the axis.

struct Chart {
  const TimelineSurvey& survey;
  const StackedTimeline& timeline;  // With fewer buckets than columns, they are stretched.
  const DeviceStack& device;
  std::vector<Band> bands;
  size_t columns = 1;
  std::optional<size_t> cursor;  // A bucket.
};

Row DrawMarks(const Chart& chart, const Look& look);
Rows DrawStack(const Chart& chart, size_t height, const Look& look);
// The axis with its times, and then those of steps and phases that there are.
Rows DrawAxes(const Chart& chart, bool with_phases, const Look& look);
// With the figures at the cursor, if there is one.
Rows DrawChartKey(const Chart& chart, size_t width, const Look& look);

}  // namespace vramshim::tui
