// How full each device was over time: the true lowest and highest figures in each of a bounded
// number of equal buckets, from one pass. It can also tell what the highest was for.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "reader/analysis/process/coverage.h"
#include "reader/analysis/text/units.h"
#include "reader/analysis/views/live_categories.h"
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
  // Of the highest allocated bytes, if they were asked for and the blocks are known.
  std::shared_ptr<const CategoryBytes> categories;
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

  // The first device's highest figures, in the finest terms that its source has.
  std::vector<std::optional<uint64_t>> Peaks() const;
};

struct TimelineRequest {
  size_t max_buckets = 1000;  // At least 1.
  Interval<int64_t> elapsed_ns = {0, INT64_MAX};
  std::optional<int> device;
  const Categories* categories = nullptr;  // From an earlier pass, if buckets are to have theirs.
};

// An observer, so that other work can share the pass.
class TimelineBuilder {
 public:
  TimelineBuilder(const Source& source, const TimelineRequest& request);

  // False once the event is past the window.
  bool Before(const Event& event, const Model& model);
  void After(const Event& event, const Model& model);
  Timeline Finish(const Model& model);

 private:
  struct Track {
    Series buckets;
    std::optional<Bucket> steady;  // What a bucket is if nothing changes in it.
  };
  using Tracks = std::array<Track, kGaugeNames.size()>;

  void Advance(int64_t elapsed_ns, uint32_t step);
  size_t BucketAt(int64_t elapsed_ns);
  void Coarsen();
  // Null for a device that was not asked for.
  Tracks* FindTracks(uint8_t device);
  Track* FindTrack(uint8_t device, Gauge gauge);
  void Set(Track& track, uint64_t bytes, std::shared_ptr<const CategoryBytes> categories = nullptr);
  void ReadUsage(const Model& model, uint8_t device);
  void ReadSample(const Event& event);
  void EndCheckpoint(const Model& model);
  void SpreadCurves(const Model& model);

  const Source& source_;
  TimelineRequest request_;
  Timeline timeline_;
  std::optional<LiveCategories> live_;
  std::map<uint8_t, Tracks> tracks_;
  std::vector<Event> curve_points_;
  int64_t now_ns_ = 0;  // Never goes back, though threads' clocks may.
  uint32_t step_ = 0;
  bool in_checkpoint_;
  bool began_empty_;
};

absl::StatusOr<Timeline> BuildTimeline(const Reading& reading, const TimelineRequest& request);

// One pass over each source, several at once. A null source gets an empty timeline. Any thread may
// call `on_progress`.
absl::StatusOr<std::vector<Timeline>> BuildTimelines(
    const std::vector<std::pair<Source*, TimelineRequest>>& requests, size_t threads,
    const std::function<void(double)>& on_progress);

// Since the first event, of one that the model has yet to apply.
int64_t UpcomingElapsed(const Event& event, const Model& model);

}  // namespace vramshim
