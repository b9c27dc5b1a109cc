// How much each rank held over time, on the clock that the ranks share.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "reader/analysis/ranks/comparison.h"
#include "reader/analysis/text/units.h"

namespace vramshim {

struct RankCurves {
  Interval<int64_t> window_ns = {0, 0};  // Since the attempt began.
  // For each row of the focused attempt, in its order, the true peak of its fullest device in each
  // of equal parts of the window. Nothing where the process was not measured, or not there.
  std::vector<std::vector<std::optional<uint64_t>>> rows;
};

struct RankCurveRequest {
  size_t parts = 200;
  Interval<int64_t> window_ns = {0, INT64_MAX};  // It is cut to the attempt.
  size_t threads = 1;
  std::function<void(double)> on_progress;  // Optional. Any thread may call it.
};

// One pass over each. `sources` are those of the comparison's rows.
absl::StatusOr<RankCurves> ReadRankCurves(const RankComparison& comparison,
                                          const std::vector<Source*>& sources,
                                          const RankCurveRequest& request);

}  // namespace vramshim
