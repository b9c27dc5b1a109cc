#include "reader/input/import/torch_steps.h"

#include <algorithm>

namespace vramshim {

std::vector<int64_t> FindStepEnds(std::vector<NamedRange> ranges,
                                  std::span<const int64_t> allocation_times) {
  const bool by_profiler = std::ranges::any_of(ranges, IsProfilerStep, &NamedRange::name);
  std::erase_if(ranges, [&](const NamedRange& range) {
    return by_profiler ? !IsProfilerStep(range.name) : !range.name.starts_with("Optimizer.step#");
  });
  std::ranges::sort(ranges, {}, &NamedRange::begin);
  std::vector<int64_t> ends;
  for (const NamedRange& range : ranges) {
    bool continues = !ends.empty() && range.begin < ends.back();
    if (!ends.empty() && !by_profiler && !allocation_times.empty()) {
      const auto next = std::ranges::upper_bound(allocation_times, ends.back());
      continues = next == allocation_times.end() || *next >= range.begin;
    }
    if (continues) {
      ends.back() = std::max(ends.back(), range.end);
    } else {
      ends.push_back(range.end);
    }
  }
  return ends;
}

}  // namespace vramshim
