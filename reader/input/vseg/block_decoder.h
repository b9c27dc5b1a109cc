#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <memory>
#include <string_view>
#include <vector>

#include "recorder/files.h"
#include "recorder/format.h"
#include "recorder/headers.h"

struct ZSTD_DCtx_s;

namespace vramshim::vseg {

// Gives the records of one block after another. Its buffers have a fixed limit, whatever the
// file says.
class BlockDecoder {
 public:
  BlockDecoder();
  ~BlockDecoder();

  // False if the block is damaged.
  bool Load(const recorder::File& file, const recorder::BlockAt& block);

  // Sets the header and fills in `fields`, which the caller has zeroed. False at the end, and at
  // once if the columns make no sense.
  [[gnu::always_inline]] bool Next(format::RecordHeader& header, uint64_t* fields,
                                   std::string_view& text) {
    if (left_ == 0 || !NextShape(header.shape)) return false;
    const format::Shape shape = header.shape;
    header.sequence = NextChange(columns_[format::kSequenceColumn]);
    header.time_ns = NextChange(columns_[format::kTimeColumn]);
    header.thread = NextChange(columns_[format::kThreadColumn]);
    header.scope = NextChange(columns_[format::kScopeColumn]);
    header.step = NextChange(columns_[format::kStepColumn]);
    header.stack = NextVarint(columns_[format::kStackColumn]);
    Column* const field_columns = &columns_[format::FieldColumn(shape.kind, 0)];
    for (size_t field = 0; field < shape.field_count; ++field) {
      fields[field] = NextChange(field_columns[field]);
    }
    text = {};
    if (shape.text_size != 0) [[unlikely]] {
      text = NextBytes(columns_[format::kTextColumn], shape.text_size);
    }
    if (malformed_) return false;
    --left_;
    return true;
  }

  // After Next has returned false: whether that was before the block's end.
  bool stopped_early() const { return left_ != 0; }

 private:
  struct Column {
    const uint8_t* at = nullptr;
    const uint8_t* end = nullptr;
    uint64_t previous = 0;
  };

  [[gnu::always_inline]] uint64_t NextVarint(Column& column) {
    const uint8_t* at = column.at;
    if (at != column.end && *at < 0x80) [[likely]] {
      column.at = at + 1;
      return *at;
    }
    uint64_t value = 0;
    for (int shift = 0; at != column.end && shift < 64; shift += 7) {
      const uint8_t byte = *at++;
      value |= uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) {
        column.at = at;
        return value;
      }
    }
    malformed_ = true;
    return 0;
  }

  [[gnu::always_inline]] uint64_t NextChange(Column& column) {
    const uint64_t zigzag = NextVarint(column);
    return column.previous += (zigzag >> 1) ^ -(zigzag & 1);
  }

  [[gnu::always_inline]] bool NextShape(format::Shape& shape) {
    Column& column = columns_[format::kShapeColumn];
    if (column.at == column.end) return false;
    const uint8_t kind = *column.at++;
    if (kind != 0) {
      shape = shapes_[kind];
      return shape.kind != 0;
    }
    const std::string_view bytes = NextBytes(column, sizeof(shape));
    if (bytes.empty()) return false;
    std::memcpy(&shape, bytes.data(), sizeof(shape));
    if (!format::IsValid(shape)) return false;
    shapes_[shape.kind] = shape;
    return true;
  }

  std::string_view NextBytes(Column& column, size_t size);
  bool FindColumns(size_t unpacked_size);

  std::unique_ptr<ZSTD_DCtx_s, size_t (*)(ZSTD_DCtx_s*)> decompressor_;
  std::unique_ptr<uint8_t[]> frame_;
  std::unique_ptr<uint8_t[]> unpacked_;
  std::vector<Column> columns_;
  std::vector<uint32_t> used_columns_;
  std::array<format::Shape, 256> shapes_ = {};
  uint32_t left_ = 0;
  bool malformed_ = false;
};

}  // namespace vramshim::vseg
