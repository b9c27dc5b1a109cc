#include "reader/analysis/views/category_timeline.h"

#include <algorithm>

namespace vramshim {

CategoryTimeline::CategoryTimeline(const Categories& categories, int64_t begin_ns, int64_t end_ns,
                                   size_t parts)
    : categories_(categories),
      begin_ns_(begin_ns),
      span_ns_((std::max<int64_t>(end_ns - begin_ns, 0) /
                static_cast<int64_t>(std::max<size_t>(parts, 1))) +
               1),
      parts_(std::max<size_t>(parts, 1)) {}

void CategoryTimeline::Remove(const Block* block, Track& track) const {
  if (block == nullptr || block->waiting()) return;
  uint64_t& bytes = track.now[categories_.CategoryOf(*block)];
  const uint64_t size = std::min(bytes, block->size);
  bytes -= size;
  track.total -= size;
}

void CategoryTimeline::Before(const Event& event, const Model& model) {
  using enum format::Kind;
  if (event.kind != kBlockAlloc && event.kind != kBlockFree && event.kind != kBlockFreeRequested &&
      event.kind != kBlockFreeCompleted) {
    return;
  }
  Track& track = tracks_[event.device];
  const Origin origin = UpcomingOrigin(event, model);
  const auto fields = event.As<format::BlockAlloc>();
  if (const Device* const device = model.FindDevice(event.device)) {
    Remove(device->FindBlock(fields.address), track);
  }
  if (event.kind == kBlockAlloc) {
    const Block block{.address = fields.address,
                      .size = fields.size,
                      .requested = fields.requested,
                      .origin = origin};
    track.now[categories_.CategoryOf(block)] += block.size;
    track.total += block.size;
  }
  if (model.thinned()) return;
  track.highest.resize(parts_);
  track.highest_totals.resize(parts_);
  const int64_t elapsed = std::max(event.time_ns, begin_ns_) - begin_ns_;
  const size_t span = std::min<size_t>(elapsed / span_ns_, parts_ - 1);
  if (track.highest[span].mark.position == 0 || track.total > track.highest_totals[span]) {
    track.highest[span] = {{origin.position, origin.time_ns, origin.step}, track.now};
    track.highest_totals[span] = track.total;
  }
}

CategoryBytes CategoryTimeline::now(int device) const {
  const auto entry = tracks_.find(device);
  return entry != tracks_.end() ? entry->second.now : CategoryBytes();
}

std::vector<CategoryPoint> CategoryTimeline::Points(int device) const {
  const auto entry = tracks_.find(device);
  if (entry == tracks_.end()) return {};
  std::vector<CategoryPoint> points = entry->second.highest;
  std::erase_if(points, [](const CategoryPoint& point) { return point.mark.position == 0; });
  return points;
}

}  // namespace vramshim
