#include "reader/analysis/verdict/case.h"

#include <algorithm>

namespace vramshim {

const Gauges& Case::GaugesOf(int device) const {
  static const Gauges kNone;
  const auto entry = evidence.tallies().gauges().find(device);
  return entry == evidence.tallies().gauges().end() ? kNone : entry->second;
}

uint64_t SizeOf(const DeviceSummary& device) {
  return device.identity.total_bytes.value_or(
      std::max({device.peak_reserved, device.peak_driver, device.peak_allocated}));
}

std::string At(const Site& site) { return site.frame ? " at " + Place(*site.frame) : ""; }

}  // namespace vramshim
