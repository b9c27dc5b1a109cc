// All that the page draws of one device within a window: its stacked timeline and its lifetimes.
// Readings must be of a StrictClock.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

#include "absl/status/statusor.h"
#include "reader/analysis/views/life_log.h"
#include "reader/analysis/views/stacked_timeline.h"

namespace vramshim {

// One pass, which serves any number of windows.
struct DetailSurvey {
  TimelineSurvey timeline;
  std::vector<Failure> failures;
  std::map<int, std::vector<Position>> landmarks;  // By device.
  Position events = 0;
  int64_t full_detail_ns = 0;  // From the first event.
  bool has_times = true;       // Otherwise the clock only counts events.
};

absl::StatusOr<DetailSurvey> SurveyDetail(const Reading& reading);

struct DetailRequest {
  int device = 0;
  Interval<int64_t> elapsed_ns = {0, INT64_MAX};  // It is cut to the run.
  size_t most_buckets = 0;
  size_t budget = 0;  // See LifeLogRequest.
};

struct DeviceDetail {
  Interval<int64_t> elapsed_ns;
  StackedTimeline timeline;  // With that device alone.
  LifeLog log;               // Its times are not yet counted from the first event.

  const DeviceStack& stack() const { return timeline.devices.front(); }
};

// NotFound if the process did not use the device.
absl::StatusOr<DeviceDetail> ReadDetail(const Reading& reading, const DetailSurvey& survey,
                                        const DetailRequest& request);

}  // namespace vramshim
