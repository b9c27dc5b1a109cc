// Where training steps end, from the ranges that PyTorch names in its snapshots and traces.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace vramshim {

inline bool IsProfilerStep(std::string_view name) { return name.starts_with("ProfilerStep#"); }

struct NamedRange {
  std::string_view name;
  int64_t begin;
  int64_t end;
};

// The profiler's own steps if there are any. Otherwise those of the optimizer: its calls are one
// step until something is allocated between them. The times of allocations must be in order.
std::vector<int64_t> FindStepEnds(std::vector<NamedRange> ranges,
                                  std::span<const int64_t> allocation_times);

}  // namespace vramshim
