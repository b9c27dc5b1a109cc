// Decides when a device's use is worth an alert.
#pragma once

#include <cstdint>
#include <vector>

#include "reader/analysis/watch/status.h"

namespace vramshim::watch {

struct Limits {
  double warning = 0.80;  // Shares of the device.
  double critical = 0.95;
  int64_t horizon_ns = int64_t{3600} * 1'000'000'000;  // For the forecast.
};

class Threshold {
 public:
  // `highest` is the largest share since the last call, and `now` the present one.
  bool IsCrossed(double level, double highest, double now);

 private:
  bool is_above_ = false;
  int crossings_ = 0;
  double known_height_ = 0;
};

class Alarms {
 public:
  // `highest` is the most that was used since the last call.
  void Check(const Limits& limits, const Status& status, uint64_t highest, bool trusts_forecast,
             std::vector<Alert>& alerts);

 private:
  Threshold warning_;
  Threshold critical_;
  bool has_forecast_ = false;
};

}  // namespace vramshim::watch
