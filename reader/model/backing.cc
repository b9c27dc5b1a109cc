#include "reader/model/backing.h"

#include <algorithm>
#include <vector>

namespace vramshim {
namespace {

bool HasAddress(const DriverAllocation& allocation) {
  return allocation.key >> 63 == 0 && allocation.family != format::Family::kVirtual;
}

// `backed` is in order of address, and may overlap.
std::vector<Range> Uncovered(const std::vector<Segment>& segments,
                             const std::vector<Range>& backed) {
  std::vector<Range> uncovered;
  auto next = backed.begin();
  uint64_t covered_to = 0;
  for (const Segment& segment : segments) {
    for (uint64_t at = segment.address; at < segment.end();) {
      for (; next != backed.end() && next->address <= at; ++next) {
        covered_to = std::max(covered_to, next->end());
      }
      if (covered_to > at) {
        at = covered_to;
        continue;
      }
      const uint64_t end =
          next == backed.end() ? segment.end() : std::min(segment.end(), next->address);
      uncovered.push_back({at, end - at});
      at = end;
    }
  }
  return uncovered;
}

}  // namespace

void ResolveBacking(DeviceSnapshot& snapshot, bool may_sleep) {
  if (snapshot.segments.empty()) return;
  std::vector<DriverAllocation>& allocations = snapshot.driver_allocations;
  std::vector<Range> backed;
  const auto back = [&](DriverAllocation* allocation, const Range& range) {
    backed.push_back(range);
    if (allocation == nullptr) return;
    // The same memory may be mapped twice.
    allocation->in_segments =
        std::min(allocation->size, allocation->in_segments + Overlap(snapshot.segments, range));
  };
  for (DriverAllocation& allocation : allocations) {
    if (HasAddress(allocation)) back(&allocation, {allocation.key, allocation.size});
  }
  for (const Mapping& mapping : snapshot.mappings) {
    const auto found =
        std::ranges::lower_bound(allocations, mapping.key, {}, &DriverAllocation::key);
    const bool is_ours = found != allocations.end() && found->key == mapping.key;
    back(is_ours ? &*found : nullptr, {mapping.address, mapping.size});
  }
  if (!may_sleep) return;
  std::ranges::sort(backed, {}, &Range::address);
  snapshot.asleep = Uncovered(snapshot.segments, backed);
}

}  // namespace vramshim
