// The allocator's events, as the requests that the program made.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "reader/input/event.h"
#include "reader/model/block_allocator.h"

namespace vramshim::whatif {

// Keeps sums of a damaged recording's sizes from overflowing.
inline constexpr uint64_t kMaxBytes = uint64_t{1} << 50;

// A memory fraction in bytes, cut off as PyTorch does it.
inline uint64_t ShareOf(uint64_t total, double fraction) {
  return static_cast<uint64_t>(fraction * static_cast<double>(total));
}

struct Request {
  uint64_t bytes = 0;
  BlockAllocator::Arena arena;
};

// Before 2.8 PyTorch does not say which pool an event is in. There, all that is asked for during
// graph captures is taken to share one private pool.
class Requests {
 public:
  static constexpr uint64_t kCapturePool = uint64_t{1} << 63;

  explicit Requests(const Symbols& symbols) : symbols_(symbols) {}

  void NoteCall(const format::DriverCall& call) {
    if (call.error != 0) return;
    const std::string_view function = symbols_.text(static_cast<StringId>(call.function));
    if (function.starts_with("cuStreamBeginCapture")) ++captures_;
    if (function.starts_with("cuStreamEndCapture") && captures_ != 0) --captures_;
  }
  bool capturing() const { return captures_ != 0; }

  uint64_t PoolOf(uint64_t recorded) const {
    if (recorded != format::kUnknown) return recorded;
    return capturing() ? kCapturePool : 0;
  }

  // For a BlockAlloc or an Oom.
  Request Of(const Event& event) const {
    if (event.kind == format::Kind::kOom) {
      const auto oom = event.As<format::Oom>();
      const uint64_t stream = oom.stream == format::kUnknown ? 0 : oom.stream;
      return {std::min(oom.requested, kMaxBytes), {PoolOf(oom.pool), stream}};
    }
    const auto block = event.As<format::BlockAlloc>();
    return {std::min({block.requested, block.size, kMaxBytes}), {PoolOf(block.pool), block.stream}};
  }

 private:
  const Symbols& symbols_;
  uint32_t captures_ = 0;
};

}  // namespace vramshim::whatif
