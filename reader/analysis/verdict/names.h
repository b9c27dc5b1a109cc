// Memory by the names that the program gave it, and by those that its stacks give.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <utility>

#include "reader/analysis/moments/breakdown.h"
#include "reader/analysis/moments/doings.h"
#include "reader/analysis/moments/groups.h"

namespace vramshim {

class Model;
struct ProcessSummary;

// Each is nothing unless one of the blocks was given such a name.
struct NamedMemory {
  std::optional<BlockGroups> modules, tensors;
};

NamedMemory FindNamedMemory(const DeviceSnapshot& snapshot, const Categories& categories,
                            const ProcessInfo& info, Sites& sites, size_t limit = 5);

// For the moments and the leaks that a summary shows. What has no entry has no names.
struct ProcessNames {
  std::map<int, NamedMemory> at_peak;                       // By device.
  std::map<size_t, NamedMemory> at_oom;                     // By OomSummary::number.
  std::map<std::pair<int, StackId>, NamedMemory> of_leaks;  // By device and Leak::stack.
  std::map<int, Breakdown> breakdown_at_peak;
  std::map<size_t, Breakdown> breakdown_at_oom;
  std::map<size_t, Doing> doing_at_oom;
  Doing doing_when_killed;
};

ProcessNames FindProcessNames(const ProcessSummary& process, const Model& model,
                              const Categories& categories, const Doings& doings, Sites& sites);

NamedMemory NamesAtPeak(const ProcessSummary& process, int device);
NamedMemory NamesAtOom(const ProcessSummary& process, size_t number);
NamedMemory NamesOfLeak(const ProcessSummary& process, int device, StackId stack);
const Breakdown& BreakdownAtPeak(const ProcessSummary& process, int device);
const Breakdown& BreakdownAtOom(const ProcessSummary& process, size_t number);
const Doing& DoingAtOom(const ProcessSummary& process, size_t number);

}  // namespace vramshim
