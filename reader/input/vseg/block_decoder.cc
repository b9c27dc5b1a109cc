#include "reader/input/vseg/block_decoder.h"

#include <zstd.h>

#include <algorithm>
#include <cstring>
#include <utility>

namespace vramshim::vseg {
namespace {

using Buffer = std::unique_ptr<char[]>;

// Each process takes a few decoders in turn, and fresh pages cost more than a small file does.
thread_local Buffer spare_frame;
thread_local Buffer spare_unpacked;

Buffer TakeOrAllocate(Buffer& spare) {
  if (spare != nullptr) return std::move(spare);
  return std::make_unique_for_overwrite<char[]>(format::kMaxFrameSize + Column::kPadding);
}

}  // namespace

BlockDecoder::BlockDecoder()
    : decompressor_(ZSTD_createDCtx(), ZSTD_freeDCtx),
      frame_(TakeOrAllocate(spare_frame)),
      unpacked_(TakeOrAllocate(spare_unpacked)),
      columns_(format::kColumnCount) {}

BlockDecoder::~BlockDecoder() {
  spare_frame = std::move(frame_);
  spare_unpacked = std::move(unpacked_);
}

bool BlockDecoder::Load(const recorder::File& file, const recorder::BlockAt& block) {
  left_ = next_ = ahead_.count = 0;
  const format::BlockHeader& header = block.header;
  if (!file.Read(frame_.get(), header.frame_size, block.offset + sizeof(header))) {
    return false;
  }
  if (header.frame_size == 0) return header.record_count == 0;
  const size_t size = ZSTD_decompressDCtx(decompressor_.get(), unpacked_.get(),
                                          format::kMaxFrameSize, frame_.get(), header.frame_size);
  if (size != header.unpacked_size || !FindColumns(size)) return false;
  shapes_ = {};
  left_ = header.record_count;
  return true;
}

bool BlockDecoder::FindColumns(size_t unpacked_size) {
  for (const uint32_t number : used_columns_) columns_[number] = {};
  used_columns_.clear();
  std::memset(unpacked_.get() + unpacked_size, 0, Column::kPadding);
  Column rest({unpacked_.get(), unpacked_size});
  const uint64_t count = rest.NextVarint();
  if (rest.overrun() || count > format::kColumnCount) return false;
  std::vector<uint64_t> sizes;
  for (uint64_t index = 0; index < count; ++index) {
    const uint64_t number = rest.NextVarint();
    if (rest.overrun() || number >= format::kColumnCount) return false;
    used_columns_.push_back(number);
    sizes.push_back(rest.NextVarint());
    if (rest.overrun()) return false;
  }
  for (uint64_t index = 0; index < count; ++index) {
    const std::string_view bytes = rest.NextBytes(sizes[index]);
    if (rest.overrun()) return false;
    columns_[used_columns_[index]] = Column(bytes);
  }
  return true;
}

bool BlockDecoder::GiveUp() {
  left_ += std::exchange(ahead_.count, next_) - next_;
  columns_[format::kShapeColumn] = {};
  return false;
}

size_t BlockDecoder::ReadShapes(size_t wanted) {
  Column column = columns_[format::kShapeColumn];
  size_t count = 0;
  for (; count < wanted; ++count) {
    const std::string_view kind = column.NextBytes(1);
    if (kind.empty()) break;
    format::Shape& shape = ahead_.shapes[count];
    shape = shapes_[static_cast<uint8_t>(kind[0])];
    if (shape.kind != 0) continue;
    const std::string_view bytes = kind[0] == 0 ? column.NextBytes(sizeof(shape)) : "";
    if (bytes.empty()) break;
    std::memcpy(&shape, bytes.data(), sizeof(shape));
    if (!format::IsValid(shape)) break;
    shapes_[shape.kind] = shape;
  }
  columns_[format::kShapeColumn] = column;
  return count;
}

bool BlockDecoder::ReadAhead() {
  const size_t wanted = std::min<size_t>(left_, Headers::kMost);
  size_t count = ReadShapes(wanted);
  const auto read = [&](format::Column column, auto& values) {
    count = columns_[column].NextChanges(std::span(values.data(), count));
  };
  read(format::kSequenceColumn, ahead_.sequences);
  read(format::kTimeColumn, ahead_.times);
  read(format::kThreadColumn, ahead_.threads);
  read(format::kScopeColumn, ahead_.scopes);
  read(format::kStepColumn, ahead_.steps);
  count = columns_[format::kStackColumn].NextVarints({ahead_.stacks.data(), count});
  if (count != wanted) columns_[format::kShapeColumn] = {};  // Nothing after them can be trusted.
  next_ = 0;
  ahead_.count = count;
  left_ -= count;
  return count != 0;
}

}  // namespace vramshim::vseg
