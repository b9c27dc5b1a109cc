// The tables that `export` writes as CSV or JSON Lines.
#pragma once

#include <iosfwd>

#include "reader/analysis/views/history.h"
#include "reader/analysis/views/timeline.h"
#include "reader/output/exports/rows.h"

namespace vramshim {

// In JSON Lines, the objects are those of `history --json`, with each block's category and phase.
absl::StatusOr<Coverage> WriteEventTable(const Reading& reading, const HistoryFilter& filter,
                                         Sites& sites, RowFormat format, std::ostream& out);

// A row for each process, device and bucket.
class TimelineTable {
 public:
  TimelineTable(RowFormat format, bool has_categories, std::ostream& out);
  // Categories take a second pass.
  absl::StatusOr<Coverage> Add(const Reading& reading, TimelineRequest request);

 private:
  bool has_categories_;
  RowWriter rows_;
};

// A row for each process and step.
class StepRows {
 public:
  StepRows(RowFormat format, std::ostream& out);
  // With no device, all GPUs together. A step that reaches into the window is given whole.
  absl::StatusOr<Coverage> Add(const Reading& reading, std::optional<int> device,
                               Interval<int64_t> elapsed_ns);

 private:
  RowWriter rows_;
};

}  // namespace vramshim
