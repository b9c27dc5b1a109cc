// This machine's GPUs, for when nothing is recorded.
#pragma once

#include <map>
#include <optional>

#include "absl/status/status.h"
#include "common/probe/nvml.h"
#include "reader/analysis/watch/device_watch.h"

namespace vramshim::watch {

class Devices {
 public:
  // `only` is NVML's number.
  absl::Status Open(std::optional<int> only);
  void Poll(int64_t time_ns, const Limits& limits, Update& update);

 private:
  probe::Nvml nvml_;
  std::map<int, DeviceWatch> watches_;
};

}  // namespace vramshim::watch
