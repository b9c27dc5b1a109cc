// The stages of Compare(), in their order. Each fills in its part of one attempt and its rows.
#pragma once

#include <algorithm>
#include <vector>

#include "reader/analysis/ranks/comparison.h"

namespace vramshim {

void AlignClocks(Attempt& attempt, std::vector<RankRow>& rows);
void FindFirstCause(Attempt& attempt, std::vector<RankRow>& rows);
void JoinGpus(Attempt& attempt, std::vector<RankRow>& rows);
void FindOutliers(Attempt& attempt, const std::vector<RankRow>& rows);

// The lower of two. `values` is not empty.
template <typename Value>
Value Median(std::vector<Value> values) {
  const auto middle = values.begin() + (values.size() - 1) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

}  // namespace vramshim
