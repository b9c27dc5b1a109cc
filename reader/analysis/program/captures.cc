#include "reader/analysis/program/captures.h"

#include <algorithm>
#include <string_view>

namespace vramshim {
namespace {

// Far more graphs than a device has room for. Later captures are not remembered.
constexpr size_t kMostSpans = 100'000;

}  // namespace

void Captures::NoteCall(const Event& event, Position position) {
  if (event.kind == format::Kind::kAllocatorCall) {
    const auto [function, argument] = event.As<format::AllocatorCall>();
    const bool uses_pool = function == static_cast<uint64_t>(format::AllocatorFunction::kUsePool);
    if (uses_pool && argument != format::kUnknown) pool_ = argument;
    return;
  }
  const auto call = event.As<format::DriverCall>();
  if (call.error != 0) return;
  const std::string_view function = symbols_.text(static_cast<StringId>(call.function));
  if (function.starts_with("cuStreamBeginCapture")) {
    if (depth_++ == 0 && spans_.size() < kMostSpans)
      spans_.push_back({position, UINT64_MAX, pool_});
  } else if (function.starts_with("cuStreamEndCapture") && depth_ != 0 && --depth_ == 0) {
    spans_.back().end = std::min(spans_.back().end, position);
  }
}

uint64_t Captures::PoolOf(uint64_t recorded, Position position) const {
  if (recorded != format::kUnknown) return recorded;
  const auto after = std::ranges::upper_bound(spans_, position, {}, &Span::begin);
  return after != spans_.begin() && position < after[-1].end ? after[-1].pool : 0;
}

}  // namespace vramshim
