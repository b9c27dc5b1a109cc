#include "reader/input/vseg/block_decoder.h"

#include <zstd.h>

namespace vramshim::vseg {
namespace {

using Buffer = std::unique_ptr<uint8_t[]>;

// Each process takes a few decoders in turn, and fresh pages cost more than a small file does.
thread_local Buffer spare_frame;
thread_local Buffer spare_unpacked;

Buffer TakeOrAllocate(Buffer& spare) {
  if (spare != nullptr) return std::move(spare);
  return std::make_unique_for_overwrite<uint8_t[]>(format::kMaxFrameSize);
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
  left_ = 0;
  malformed_ = false;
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
  Column rest = {unpacked_.get(), unpacked_.get() + unpacked_size};
  const uint64_t count = NextVarint(rest);
  if (count > format::kColumnCount) return false;
  std::vector<uint64_t> sizes;
  for (uint64_t index = 0; index < count; ++index) {
    const uint64_t number = NextVarint(rest);
    if (number >= format::kColumnCount) return false;
    used_columns_.push_back(number);
    sizes.push_back(NextVarint(rest));
  }
  for (uint64_t index = 0; index < count; ++index) {
    const uint8_t* const begin = rest.at;
    NextBytes(rest, sizes[index]);
    columns_[used_columns_[index]] = {begin, rest.at};
  }
  return !malformed_;
}

std::string_view BlockDecoder::NextBytes(Column& column, size_t size) {
  if (size > static_cast<size_t>(column.end - column.at)) {
    malformed_ = true;
    return {};
  }
  column.at += size;
  return {reinterpret_cast<const char*>(column.at - size), size};
}

}  // namespace vramshim::vseg
