// Reading and checking the headers of files and blocks.
#pragma once

#include <cstdint>
#include <optional>

#include "recorder/files.h"
#include "recorder/format.h"

namespace vramshim::recorder {

enum class HeaderState : uint8_t { kGood, kEmpty, kForeign, kNewer, kDamaged };

HeaderState ReadFileHeader(const File& file, format::FileHeader& header);

bool IsIntact(const format::BlockHeader& header);
std::optional<format::BlockHeader> ReadBlockHeader(const File& file, uint64_t offset);

struct BlockAt {
  uint64_t offset;
  format::BlockHeader header;

  uint64_t end() const { return offset + format::BlockSize(header.frame_size); }
};

// Whether the block's last word is there.
bool EndsWhole(const File& file, const BlockAt& block);

inline uint64_t SegmentAfter(const format::BlockHeader& block) {
  return block.segment + (block.type == format::BlockType::kSegment ? 1 : 0);
}

// The first intact header at or after `offset`. Its block may be cut short.
std::optional<BlockAt> FindNextBlock(const File& file, uint64_t offset, uint64_t file_size);

// The last whole block. Quick, unless the file's end is torn.
std::optional<BlockAt> FindLastBlock(const File& file, uint64_t file_size);

}  // namespace vramshim::recorder
