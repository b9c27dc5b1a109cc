// A device's blocks, added up by the variable that holds them.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "reader/analysis/program/categories.h"
#include "reader/analysis/program/sites.h"

namespace vramshim {

struct VariableGroup {
  Variable variable;
  CategoryBytes categories;
  Site site;                 // The line that allocated the most of it.
  uint64_t graph_nodes = 0;  // For Hold::kGraph.
};

struct VariableGroups {
  const Walk* walk = nullptr;  // The nearest to the moment. Without one, nothing is listed.
  std::vector<VariableGroup> largest;
  uint64_t total_bytes = 0;
  // Of those past the limit.
  uint64_t other_groups = 0;
  uint64_t other_bytes = 0;
  uint64_t other_blocks = 0;
};

VariableGroups GroupByVariable(const DeviceSnapshot& snapshot, const Categories& categories,
                               size_t limit, Sites& sites);

// In a sentence or two: why the process has no walk, or what this one could not tell. May be empty.
std::string DescribeLimitsOfWalk(const VariableGroups& groups, const ProcessInfo& info);

}  // namespace vramshim
