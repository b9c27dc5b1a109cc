// The allocator's events, as the requests that the program made.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "reader/allocator/block_allocator.h"
#include "reader/analysis/program/captures.h"
#include "recorder/record_kinds.h"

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

class Requests {
 public:
  explicit Requests(const Symbols& symbols) : captures_(symbols) {}

  // Takes every event.
  void Note(const Event& event) {
    captures_.Note(event, ++position_);
    if (event.kind != format::Kind::kAllocatorCall) return;
    const auto [function, argument] = event.As<format::AllocatorCall>();
    if (function == static_cast<uint64_t>(format::AllocatorFunction::kFailedRequest)) {
      failing_[event.thread] = argument;
    }
  }
  bool capturing() const { return captures_.is_under_way(); }
  uint64_t PoolOf(uint64_t recorded) const { return captures_.PoolOf(recorded); }

  // What the program asked for in an Oom, which itself holds the size as the allocator rounded it.
  std::optional<uint64_t> UnroundedSize(const Event& oom) const {
    const auto entry = failing_.find(oom.thread);
    if (entry == failing_.end() || entry->second == format::kUnknown) return std::nullopt;
    return std::min(entry->second, oom.As<format::Oom>().requested);
  }

  // For a BlockAlloc or an Oom.
  Request Of(const Event& event) const {
    if (event.kind == format::Kind::kOom) {
      const auto oom = event.As<format::Oom>();
      const uint64_t stream = oom.stream == format::kUnknown ? 0 : oom.stream;
      const uint64_t bytes = UnroundedSize(event).value_or(oom.requested);
      return {std::min(bytes, kMaxBytes), {PoolOf(oom.pool), stream}};
    }
    const auto block = event.As<format::BlockAlloc>();
    return {std::min({block.requested, block.size, kMaxBytes}), {PoolOf(block.pool), block.stream}};
  }

 private:
  Captures captures_;
  Position position_ = 0;
  absl::flat_hash_map<uint32_t, uint64_t> failing_;  // By thread.
};

}  // namespace vramshim::whatif
