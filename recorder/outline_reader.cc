#include "recorder/outline_reader.h"

#define ZSTD_STATIC_LINKING_ONLY  // For a decompressor that does not use the job's heap.
#include <zstd.h>

#include <algorithm>
#include <cstring>

#include "recorder/record.h"

namespace vramshim::recorder {
namespace {

// Fewer bytes, if there are no more.
std::string_view TakeBytes(std::string_view& bytes, uint64_t count) {
  const std::string_view taken(bytes.data(), std::min<uint64_t>(count, bytes.size()));
  bytes.remove_prefix(taken.size());
  return taken;
}

uint64_t TakeVarint(std::string_view& bytes) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
    const auto byte = static_cast<uint8_t>(TakeBytes(bytes, 1)[0]);
    value |= uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) break;
  }
  return value;
}

std::string_view FindColumn(std::string_view frame, format::Column wanted) {
  uint64_t before = 0;
  uint64_t size = 0;
  for (uint64_t count = TakeVarint(frame); count != 0 && !frame.empty(); --count) {
    const uint64_t column = TakeVarint(frame);
    const uint64_t length = TakeVarint(frame);
    if (column == wanted) size = length;
    if (size == 0) before += length;
  }
  TakeBytes(frame, before);
  return TakeBytes(frame, size);
}

}  // namespace

std::string_view OutlineReader::Unpack(const File& file, const BlockAt& block) {
  const format::BlockHeader& header = block.header;
  if (header.frame_size == 0 || !stored_.Resize((header.frame_size / 8) + 1) ||
      !unpacked_.Resize(header.unpacked_size) ||
      !decompressor_space_.Resize(ZSTD_estimateDCtxSize()) ||
      !file.Read(stored_.begin(), header.frame_size, block.offset + sizeof(header))) {
    return {};
  }
  ZSTD_DCtx* const decompressor =
      ZSTD_initStaticDCtx(decompressor_space_.begin(), decompressor_space_.size());
  const bool is_whole = decompressor != nullptr &&
                        ZSTD_decompressDCtx(decompressor, unpacked_.begin(), unpacked_.size(),
                                            stored_.begin(), header.frame_size) == unpacked_.size();
  return {unpacked_.begin(), is_whole ? unpacked_.size() : 0};
}

std::span<const Outline> OutlineReader::OfBlock(const File& file, const BlockAt& block) {
  outlines_.Truncate(0);
  const std::string_view frame = Unpack(file, block);
  std::string_view texts = FindColumn(frame, format::kTextColumn);
  format::Shape latest[256] = {};
  constexpr size_t kMostRecords = format::kMaxSegmentSize / sizeof(format::RecordHeader);
  for (std::string_view shapes = FindColumn(frame, format::kShapeColumn);
       !shapes.empty() && outlines_.size() < kMostRecords;) {
    format::Shape shape = latest[static_cast<uint8_t>(shapes[0])];
    if (TakeBytes(shapes, 1)[0] == 0) {
      if (shapes.size() < sizeof(shape)) break;
      std::memcpy(&shape, TakeBytes(shapes, sizeof(shape)).data(), sizeof(shape));
      latest[shape.kind] = shape;
    }
    if (!outlines_.Push({outlines_.size(), shape, TakeBytes(texts, shape.text_size)})) break;
  }
  return {outlines_.begin(), outlines_.size()};
}

std::span<const Outline> OutlineReader::OfLiveFile(const File& file) {
  outlines_.Truncate(0);
  if (!stored_.Resize(format::kMaxSegmentSize / 8)) return {};
  const size_t size = file.ReadSome(stored_.begin(), format::kMaxSegmentSize, 0);
  bool has_room = true;
  for (size_t at = format::kChunkSize; at + format::kChunkSize <= size; at += format::kChunkSize) {
    if (!format::IsIntact(&stored_[at / 8])) continue;
    format::ForEachRecord(&stored_[at / 8], [&](const format::RecordHeader* record) {
      has_room =
          has_room && outlines_.Push({record->sequence, record->shape, format::TextOf(*record)});
    });
  }
  std::ranges::sort(outlines_, {}, &Outline::sequence);
  return {outlines_.begin(), outlines_.size()};
}

}  // namespace vramshim::recorder
