#include "reader/analysis/views/bucket_categories.h"

#include <algorithm>
#include <cstdint>

#include "absl/status/status_macros.h"
#include "reader/analysis/process/process.h"
#include "reader/analysis/views/category_timeline.h"
#include "reader/analysis/views/hindsight.h"

namespace vramshim {

absl::StatusOr<BucketCategories> DivideBuckets(const Reading& reading, const Timeline& timeline) {
  BucketCategories found;
  if (IsPolled(reading.source.info())) return found;
  ABSL_ASSIGN_OR_RETURN(const Hindsight hindsight, LookAhead(reading));
  CategoryTimeline categories(*hindsight.categories, 0, 0, 1);
  int64_t since_ns = 0;
  // Offers the present state, which lasts until `until_ns`, to the buckets that are still open.
  const auto offer = [&](int64_t until_ns) {
    for (const DeviceTimeline& device : timeline.devices) {
      const Series& series = device[Gauge::kAllocated];
      auto& settled = found[device.device];
      while (settled.size() < series.size()) {
        const std::optional<Bucket>& bucket = series[settled.size()];
        if (bucket && bucket->highest.elapsed_ns > until_ns) break;
        const CategoryBytes now = categories.now(device.device);
        const bool is_it = bucket && bucket->highest.elapsed_ns <= since_ns &&
                           bucket->highest.bytes == now.total();
        if (bucket && !is_it && bucket->highest.elapsed_ns >= since_ns && until_ns != INT64_MAX)
          break;
        settled.push_back(is_it ? std::optional(now) : std::nullopt);
      }
    }
  };
  const auto model = Replay(reading, [&](const Event& event, const Model& before) {
    const int64_t elapsed_ns = std::max(since_ns, event.time_ns - timeline.coverage.first_time_ns);
    if (!before.thinned()) {
      offer(elapsed_ns);
      since_ns = elapsed_ns;
    }
    categories.Before(event, before);
    return true;
  });
  if (!model.ok()) return model.status();
  offer(INT64_MAX);
  return found;
}

}  // namespace vramshim
