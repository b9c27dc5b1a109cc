// A recorded process, followed as it runs.
#pragma once

#include <map>
#include <memory>
#include <optional>

#include "reader/analysis/program/sites.h"
#include "reader/analysis/watch/alarms.h"
#include "reader/analysis/watch/trend.h"
#include "reader/input/vseg/follower.h"
#include "reader/model/model.h"

namespace vramshim::watch {

class ProcessWatch {
 public:
  ProcessWatch(std::unique_ptr<vseg::Follower> follower, const Symbols& symbols, Sites& sites,
               std::optional<int> device);

  // Returns whether the process still runs.
  bool Poll(const Limits& limits, Update& update);

 private:
  struct Track {
    Trend trend;
    Alarms alarms;
    uint64_t highest = 0;  // Of the device's use, since the last poll.
    std::optional<uint64_t> peak;
  };

  void After(const Event& event, const Model& model);
  Status StatusOf(const ProcessInfo& info, const Device* device);
  void ReportOoms(const ProcessInfo& info, Update& update);

  std::unique_ptr<vseg::Follower> follower_;
  const Symbols& symbols_;
  Sites& sites_;
  std::optional<int> device_;
  std::unique_ptr<Model> model_;
  std::map<int, Track> tracks_;
  bool is_first_poll_ = true;
  std::optional<uint64_t> last_oom_;  // The sequence number of the latest that was reported.
};

}  // namespace vramshim::watch
