#include "recorder/block_packer.h"

#define ZSTD_STATIC_LINKING_ONLY  // For a compressor that does not use the job's heap.
#include <zstd.h>

#include <algorithm>
#include <cstring>

#include "recorder/record.h"

namespace vramshim::recorder {
namespace {

constexpr size_t kMaxVarint = 10;
constexpr int kLevel = 1;
// A column this long pays for entropy tables of its own.
constexpr size_t kOwnTablesSize = 1024;

[[gnu::always_inline]] inline void PutVarint(uint8_t*& cursor, uint64_t value) {
  uint8_t* out = cursor;
  for (; value >= 0x80; value >>= 7) *out++ = static_cast<uint8_t>(value | 0x80);
  *out++ = static_cast<uint8_t>(value);
  cursor = out;
}

[[gnu::always_inline]] inline void PutChange(uint8_t*& cursor, uint64_t value, uint64_t& previous) {
  const uint64_t change = value - previous;
  previous = value;
  PutVarint(cursor, (change << 1) ^ static_cast<uint64_t>(static_cast<int64_t>(change) >> 63));
}

}  // namespace

bool BlockPacker::Pack(Records records) {
  record_count_ = records.size();
  unpacked_size_ = 0;
  frame_size_ = 0;
  if (records.empty()) return block_.Reserve(size());
  if (!LayOutColumns(records)) return false;
  FillColumns(records);
  return Compress();
}

// Each column gets room for its worst case. Only what it uses is ever touched.
bool BlockPacker::LayOutColumns(Records records) {
  uint32_t counts[256] = {};
  uint8_t field_counts[256] = {};
  size_t text_size = 0;
  for (const format::RecordHeader* record : records) {
    const format::Shape shape = record->shape;
    ++counts[shape.kind];
    field_counts[shape.kind] = std::max(field_counts[shape.kind], shape.field_count);
    text_size += shape.text_size;
  }
  const auto room = [&](uint32_t column) -> size_t {
    if (column == format::kTextColumn) return text_size;
    if (column < format::kTextColumn) return records.size() * kMaxVarint;
    const size_t kind = column / format::kMaxFields;
    return column % format::kMaxFields < field_counts[kind] ? counts[kind] * kMaxVarint : 0;
  };
  size_t total = 0;
  for (uint32_t column = 0; column < format::kColumnCount; ++column) total += room(column);
  if (!column_space_.Reserve(total)) return false;
  uint8_t* next = column_space_.begin();
  for (uint32_t column = 0; column < format::kColumnCount; ++column) {
    columns_[column] = {next, next};
    next += room(column);
  }
  return true;
}

void BlockPacker::FillColumns(Records records) {
  std::ranges::fill(previous_fields_, 0);
  format::Shape shapes[256] = {};
  // Locals, since the compiler must assume that a store of a byte changes any member.
  uint8_t* out[format::kTextColumn + 1];
  uint64_t previous[format::kTextColumn] = {};
  for (uint32_t column = 0; column <= format::kTextColumn; ++column)
    out[column] = columns_[column].end;
  const auto put_change = [&](format::Column column, uint64_t value) {
    PutChange(out[column], value, previous[column]);
  };

  for (const format::RecordHeader* pointer : records) {
    const format::RecordHeader record = *pointer;
    const format::Shape shape = record.shape;
    if (std::bit_cast<uint64_t>(shapes[shape.kind]) == std::bit_cast<uint64_t>(shape)) {
      *out[format::kShapeColumn]++ = shape.kind;
    } else {
      shapes[shape.kind] = shape;
      *out[format::kShapeColumn]++ = 0;
      std::memcpy(out[format::kShapeColumn], &shape, sizeof(shape));
      out[format::kShapeColumn] += sizeof(shape);
    }
    put_change(format::kSequenceColumn, record.sequence);
    put_change(format::kTimeColumn, record.time_ns);
    put_change(format::kThreadColumn, record.thread);
    put_change(format::kScopeColumn, record.scope);
    put_change(format::kStepColumn, record.step);
    PutVarint(out[format::kStackColumn], record.stack);
    for (size_t field = 0; field < shape.field_count; ++field) {
      const uint32_t column = format::FieldColumn(shape.kind, field);
      PutChange(columns_[column].end, format::FieldsOf(*pointer)[field], previous_fields_[column]);
    }
    if (shape.text_size != 0) {
      std::memcpy(out[format::kTextColumn], format::TextOf(*pointer).data(), shape.text_size);
      out[format::kTextColumn] += shape.text_size;
    }
  }
  for (uint32_t column = 0; column <= format::kTextColumn; ++column)
    columns_[column].end = out[column];
}

bool BlockPacker::MakeCompressor() {
  if (compressor_ != nullptr) return true;
  const size_t size = ZSTD_estimateCStreamSize(kLevel);
  if (!compressor_space_.Resize(size)) return false;
  compressor_ = ZSTD_initStaticCCtx(compressor_space_.begin(), size);
  if (compressor_ == nullptr) return false;
  ZSTD_CCtx_setParameter(compressor_, ZSTD_c_compressionLevel, kLevel);
  ZSTD_CCtx_setParameter(compressor_, ZSTD_c_checksumFlag, 1);
  return true;
}

bool BlockPacker::Compress() {
  if (!MakeCompressor() || !block_.Reserve(format::BlockSize(format::kMaxFrameSize))) return false;
  ZSTD_CCtx_reset(compressor_, ZSTD_reset_session_only);
  ZSTD_outBuffer frame = {block_.begin() + sizeof(format::BlockHeader), format::kMaxFrameSize, 0};
  bool ok = true;
  const auto feed = [&](const uint8_t* begin, const uint8_t* end, ZSTD_EndDirective directive) {
    ZSTD_inBuffer input = {begin, static_cast<size_t>(end - begin), 0};
    const size_t left = ZSTD_compressStream2(compressor_, &frame, &input, directive);
    ok = ok && ZSTD_isError(left) == 0 && input.pos == input.size &&
         (directive == ZSTD_e_continue || left == 0);
    unpacked_size_ += input.size;
  };
  const auto feed_varint = [&](uint64_t value) {
    uint8_t bytes[kMaxVarint];
    uint8_t* end = bytes;
    PutVarint(end, value);
    feed(bytes, end, ZSTD_e_continue);
  };
  const auto used = [](const ColumnBuffer& column) { return column.end != column.begin; };

  feed_varint(std::ranges::count_if(columns_, used));
  for (const ColumnBuffer& column : columns_) {
    if (!used(column)) continue;
    feed_varint(&column - columns_);
    feed_varint(column.end - column.begin);
  }
  for (const ColumnBuffer& column : columns_) {
    if (!used(column)) continue;
    const bool own_tables = static_cast<size_t>(column.end - column.begin) >= kOwnTablesSize;
    feed(column.begin, column.end, own_tables ? ZSTD_e_flush : ZSTD_e_continue);
  }
  feed(block_.begin(), block_.begin(), ZSTD_e_end);
  frame_size_ = frame.pos;
  return ok;
}

const uint8_t* BlockPacker::Finish(format::BlockHeader header) {
  header.magic = format::kBlockMagic;
  header.frame_size = frame_size_;
  header.unpacked_size = unpacked_size_;
  header.record_count = record_count_;
  header.checksum = format::HeaderChecksum(header);
  const auto total = static_cast<uint32_t>(size());
  std::memcpy(block_.begin(), &header, sizeof(header));
  std::memcpy(block_.begin() + total - sizeof(total), &total, sizeof(total));
  return block_.begin();
}

}  // namespace vramshim::recorder
