#include "reader/model/samples.h"

#include <algorithm>

namespace vramshim {
namespace {

template <typename Reading>
void Extend(std::optional<Extremes<Reading>>& extremes, const Reading& reading,
            uint64_t (Reading::*height)() const) {
  if (!extremes) extremes = {reading, reading, reading};
  if ((reading.*height)() > (extremes->peak.*height)()) extremes->peak = reading;
  extremes->last = reading;
}

}  // namespace

std::optional<uint64_t> IfSize(uint64_t field) {
  return field <= uint64_t{1} << 48 ? std::optional(field) : std::nullopt;
}

uint64_t CgroupReading::needed() const {
  return used.value_or(0) - std::min(used.value_or(0), reclaimable.value_or(0));
}

void HostMemory::Add(const format::HostSample& sample, const Mark& now) {
  const HostReading reading{now,
                            IfSize(sample.resident),
                            IfSize(sample.shared),
                            IfSize(sample.pinned),
                            IfSize(sample.children),
                            IfSize(sample.child_count),
                            IfSize(sample.available),
                            IfSize(sample.total)};
  Extend(process_, reading, &HostReading::with_children);
}

void HostMemory::Add(const format::CgroupSample& sample, const Mark& now) {
  Extend(cgroup_,
         {now, IfSize(sample.used), IfSize(sample.reclaimable), IfSize(sample.limit),
          IfSize(sample.oom_kills)},
         &CgroupReading::needed);
}

}  // namespace vramshim
