// Lays a device's blocks out in their segments.
#pragma once

#include <cstdint>
#include <vector>

#include "reader/analysis/program/sites.h"
#include "reader/model/state.h"

namespace vramshim {

struct Piece {
  uint64_t address = 0;
  uint64_t size = 0;
  const Block* block = nullptr;  // Null for a hole.
};

struct SegmentLayout {
  const Segment* segment = nullptr;
  std::vector<Piece> pieces;  // They tile the segment, in order.
  uint64_t allocated = 0;
  uint64_t waiting = 0;
  uint64_t free = 0;
  uint64_t largest_hole = 0;
};

struct PoolUsage {
  uint64_t pool = 0;
  uint64_t segments = 0;
  uint64_t reserved = 0;
  uint64_t free = 0;
};

// Points into the snapshot.
struct SegmentMap {
  std::vector<SegmentLayout> segments;  // By address.
  std::vector<PoolUsage> pools;
  uint64_t largest_hole = 0;
  uint64_t pinned_free = 0;   // In segments that hold a block.
  uint64_t stray_blocks = 0;  // In no segment, or on top of another block. Left out.
};

SegmentMap MapSegments(const DeviceSnapshot& snapshot);

// The largest block of a segment that also has a hole. Null for any other segment.
const Block* LargestPin(const SegmentLayout& layout);

// The segments whose LargestPin is from one line.
struct Pin {
  StackId stack = 0;
  Site site;
  uint64_t bytes = 0;        // Free, in those segments.
  uint64_t block_bytes = 0;  // Of those largest blocks.
  uint64_t segments = 0;

  void operator+=(const Pin& other) {
    bytes += other.bytes;
    block_bytes += other.block_bytes;
    segments += other.segments;
  }
};

// First the one with the most free bytes.
std::vector<Pin> FindPins(const SegmentMap& map, Sites& sites);

}  // namespace vramshim
