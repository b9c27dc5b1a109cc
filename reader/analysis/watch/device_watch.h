// A device that only its driver reports on.
#pragma once

#include <cstdint>
#include <optional>

#include "reader/analysis/watch/alarms.h"
#include "reader/analysis/watch/trend.h"

namespace vramshim::watch {

class DeviceWatch {
 public:
  // `status` has the device, and what is known of `used` and `total`.
  void Add(Status status, int64_t time_ns, const Limits& limits, Update& update);

 private:
  Trend trend_;
  Alarms alarms_;
  std::optional<uint64_t> peak_;
};

}  // namespace vramshim::watch
