#include "recorder/headers.h"

#include <algorithm>
#include <cstring>

namespace vramshim::recorder {
namespace {

std::optional<BlockAt> BlockEndingAt(const File& file, uint64_t end) {
  uint32_t size = 0;
  if (end < sizeof(size) || !file.Read(&size, sizeof(size), end - sizeof(size)) || size > end) {
    return std::nullopt;
  }
  const std::optional<format::BlockHeader> header = ReadBlockHeader(file, end - size);
  if (!header || format::BlockSize(header->frame_size) != size) return std::nullopt;
  return BlockAt{end - size, *header};
}

std::optional<BlockAt> LastBlockFrom(const File& file, uint64_t offset, uint64_t file_size) {
  std::optional<BlockAt> last;
  for (;;) {
    const std::optional<BlockAt> block = FindNextBlock(file, offset, file_size);
    if (!block || block->end() > file_size) return last;
    last = block;
    offset = block->end();
  }
}

}  // namespace

HeaderState ReadFileHeader(const File& file, format::FileHeader& header) {
  header = {};
  const size_t size = file.ReadSome(&header, sizeof(header), 0);
  if (size == 0) return HeaderState::kEmpty;
  if (std::memcmp(&header.magic, &format::kFileMagic, std::min(size, sizeof(header.magic))) != 0) {
    return HeaderState::kForeign;
  }
  if (header.version > format::kVersion) return HeaderState::kNewer;
  if (size < sizeof(header) || header.checksum != format::HeaderChecksum(header)) {
    return HeaderState::kDamaged;
  }
  const bool understood = (header.required_features & ~format::kKnownRequiredFeatures) == 0;
  return understood ? HeaderState::kGood : HeaderState::kNewer;
}

bool IsIntact(const format::BlockHeader& header) {
  return header.magic == format::kBlockMagic && header.checksum == format::HeaderChecksum(header) &&
         header.frame_size <= format::kMaxFrameSize &&
         header.unpacked_size <= format::kMaxFrameSize;
}

std::optional<format::BlockHeader> ReadBlockHeader(const File& file, uint64_t offset) {
  format::BlockHeader header;
  if (!file.Read(&header, sizeof(header), offset) || !IsIntact(header)) return std::nullopt;
  return header;
}

bool EndsWhole(const File& file, const BlockAt& block) {
  uint32_t size = 0;
  return file.Read(&size, sizeof(size), block.end() - sizeof(size)) &&
         size == block.end() - block.offset;
}

std::optional<BlockAt> FindNextBlock(const File& file, uint64_t offset, uint64_t file_size) {
  if (offset >= file_size) return std::nullopt;
  if (const auto header = ReadBlockHeader(file, offset)) return BlockAt{offset, *header};
  char window[16384];
  constexpr size_t kStride = sizeof(window) - sizeof(format::BlockHeader);
  for (; offset < file_size; offset += kStride) {
    const size_t size =
        file.ReadSome(window, std::min<uint64_t>(sizeof(window), file_size - offset), offset);
    for (size_t at = 0; at + sizeof(format::BlockHeader) <= size; ++at) {
      if (std::memcmp(window + at, &format::kBlockMagic, sizeof(format::kBlockMagic)) != 0)
        continue;
      format::BlockHeader header;
      std::memcpy(&header, window + at, sizeof(header));
      if (IsIntact(header)) return BlockAt{offset + at, header};
    }
  }
  return std::nullopt;
}

std::optional<BlockAt> FindLastBlock(const File& file, uint64_t file_size) {
  if (const std::optional<BlockAt> block = BlockEndingAt(file, file_size)) return block;
  constexpr uint64_t kTail = 2 * format::BlockSize(format::kMaxFrameSize);
  if (file_size > kTail) {
    if (const auto block = LastBlockFrom(file, file_size - kTail, file_size)) return block;
  }
  return LastBlockFrom(file, sizeof(format::FileHeader), file_size);
}

}  // namespace vramshim::recorder
