// How PyTorch's caching allocator sizes blocks and segments, and the settings that change that.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace vramshim {

inline uint64_t RoundUp(uint64_t size, uint64_t step) { return (size + step - 1) / step * step; }

struct AllocatorRules {
  static constexpr uint64_t kMiB = uint64_t{1} << 20;
  static constexpr uint64_t kMinBlock = 512;
  static constexpr uint64_t kMaxSmallBlock = kMiB;
  static constexpr uint64_t kSmallSegment = 2 * kMiB;
  static constexpr uint64_t kUnlimited = ~uint64_t{0};

  // Takes the syntax of PYTORCH_CUDA_ALLOC_CONF. An error names the option at fault.
  static absl::StatusOr<AllocatorRules> Parse(std::string_view conf);

  // The other functions take a size that this one gave.
  uint64_t Round(uint64_t requested) const;
  static bool IsSmall(uint64_t rounded) { return rounded <= kMaxSmallBlock; }
  // What the allocator asks the driver for when no free block fits.
  uint64_t SegmentSize(uint64_t rounded) const;
  // The step by which an expandable segment grows.
  uint64_t PageSize(bool small) const { return small ? kSmallSegment : large_segment; }
  // The size of the block that is cut from the front of a free one, which may be all of it.
  uint64_t BlockSize(uint64_t rounded, uint64_t free_block, bool in_expandable_segment) const;

  bool expandable_segments = false;
  bool uses_malloc_async = false;  // Then the driver's allocator stands in, and none of this holds.
  uint64_t max_split_size = kUnlimited;
  uint64_t max_non_split_rounding = 20 * kMiB;
  uint64_t large_segment = 20 * kMiB;
  double garbage_collection_threshold = 0;  // Zero is off.
  double memory_fraction = 1;
  // For sizes from 2^index MiB, how many steps lead to the next power of two. Below 2 is off.
  std::array<uint32_t, 16> divisions = {};
};

// The "name:value" options of a PYTORCH_CUDA_ALLOC_CONF, without spaces.
std::vector<std::string> SplitAllocatorOptions(std::string_view conf);

}  // namespace vramshim
