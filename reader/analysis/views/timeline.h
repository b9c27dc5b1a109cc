// How full each device was over time: the true lowest and highest figures in each of a bounded
// number of equal buckets, from one pass.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "reader/analysis/process/coverage.h"
#include "reader/analysis/text/units.h"
#include "reader/model/replay.h"

namespace vramshim {

// kDeviceUsed is polled and covers all processes. The others are the process's, and exact
// unless they come from a tool that polls.
enum class Gauge : uint8_t { kAllocated, kReserved, kDriver, kDeviceUsed };
inline constexpr std::array<std::string_view, 4> kGaugeNames = {"allocated", "reserved", "driver",
                                                                "device_used"};

// A gauge's figure, and since when it had it. That can be before the bucket.
struct Level {
  int64_t elapsed_ns = 0;
  uint64_t bytes = 0;
};

struct Bucket {
  Level lowest, highest, last;
};

// Empty if the gauge was never measured. Otherwise one for each bucket, unset while unknown.
using Series = std::vector<std::optional<Bucket>>;

struct DeviceTimeline {
  int device = 0;
  std::array<Series, kGaugeNames.size()> gauges;

  const Series& operator[](Gauge gauge) const { return gauges[static_cast<size_t>(gauge)]; }
};

// Times count from the first event.
struct Timeline {
  int64_t begin_ns = 0;
  int64_t end_ns = 0;  // Within the last bucket.
  int64_t bucket_ns = 0;
  std::vector<uint32_t> steps;  // For each bucket, those completed by its end.
  std::vector<DeviceTimeline> devices;
  // Until then a trimmed recording has only a coarse curve, whose spans may cover several buckets.
  // Each of these gets the lowest and highest of the whole span.
  int64_t coarse_until_ns = 0;
  Coverage coverage;
};

struct TimelineRequest {
  size_t max_buckets = 1000;  // At least 1.
  Interval<int64_t> elapsed_ns = {0, INT64_MAX};
  std::optional<int> device;
};

// A visitor for Replay, so that other work can share the pass.
class TimelineBuilder {
 public:
  TimelineBuilder(const Source& source, const TimelineRequest& request);

  // False once the event is past the window.
  bool Before(const Event& event, const Model& model);
  Timeline Finish(const Model& model);

 private:
  struct Track {
    Series buckets;
    std::optional<Level> level;
  };
  using Tracks = std::array<Track, kGaugeNames.size()>;

  void Advance(int64_t elapsed_ns, uint32_t step);
  size_t BucketAt(int64_t elapsed_ns);
  void Coarsen();
  // Null for a device that was not asked for.
  Tracks* FindTracks(uint8_t device);
  Track* FindTrack(uint8_t device, Gauge gauge);
  void Set(Track& track, Level level);
  void ReadUsage(const Model& model, uint8_t device);
  void ReadSample(const Event& event);
  void CatchUp(const Model& model);
  void SpreadCurves(const Model& model);

  const Source& source_;
  TimelineRequest request_;
  Timeline timeline_;
  std::map<uint8_t, Tracks> tracks_;
  std::vector<Event> curve_points_;
  int64_t now_ns_ = 0;  // Never goes back, though threads' clocks may.
  uint32_t step_ = 0;
  uint8_t changed_device_ = format::kNoDevice;
  bool in_checkpoint_;
  bool began_empty_;
};

absl::StatusOr<Timeline> BuildTimeline(const Reading& reading, const TimelineRequest& request);

}  // namespace vramshim
