#include "reader/analysis/views/strict_clock.h"

#include <algorithm>
#include <cstdint>
#include <span>

#include "absl/status/status_macros.h"
#include "reader/model/model.h"

namespace vramshim {
namespace {

class StrictStream : public EventStream {
 public:
  StrictStream(std::unique_ptr<EventStream> stream, const std::function<bool()>& is_unwanted)
      : stream_(std::move(stream)), is_unwanted_(is_unwanted) {}

  absl::StatusOr<std::span<const Event>> Next() override {
    constexpr int64_t kLatestNs = int64_t{1} << 59;
    constexpr uint64_t kEventsBetweenChecks = 1 << 16;
    if (is_unwanted_ && unchecked_ >= kEventsBetweenChecks) {
      unchecked_ = 0;
      if (is_unwanted_()) return absl::CancelledError("Nobody waits for this any more.");
    }
    ABSL_ASSIGN_OR_RETURN(const std::span<const Event> events, stream_->Next());
    if (is_unwanted_) unchecked_ += events.size();
    batch_.assign(events.begin(), events.end());
    for (Event& event : batch_) {
      if (event.kind == format::Kind::kFullDetail) {
        event.time_ns = now_ns_ = std::max(now_ns_, std::min(event.time_ns, kLatestNs));
      } else if (!IsSummary(event.kind)) {
        event.time_ns = now_ns_ = std::max(now_ns_ + 1, std::min(event.time_ns, kLatestNs));
      }
    }
    return batch_;
  }

  double Progress() const override { return stream_->Progress(); }

 private:
  std::unique_ptr<EventStream> stream_;
  const std::function<bool()>& is_unwanted_;
  std::vector<Event> batch_;
  int64_t now_ns_ = -1;
  uint64_t unchecked_ = UINT64_MAX;
};

}  // namespace

std::unique_ptr<EventStream> StrictClock::Open(Symbols& symbols) {
  return std::make_unique<StrictStream>(source_.Open(symbols), is_unwanted_);
}

}  // namespace vramshim
