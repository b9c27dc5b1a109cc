#include "shim/python/code.h"

#include <cstddef>
#include <span>

#include "recorder/definitions.h"

namespace vramshim::shim::python {
namespace {

using Table = std::span<const uint8_t>;

constexpr size_t kMaxEncodedName = 1024;
constexpr size_t kMaxUtf8Length = 4;

size_t EncodeUtf8(uint32_t point, char* out) {
  // Python reads a file name's undecodable bytes as these surrogates.
  const bool is_escaped_byte = point >= 0xdc80 && point <= 0xdcff;
  if (point < 0x80 || is_escaped_byte) {
    out[0] = static_cast<char>(point);
    return 1;
  }
  const size_t length = 2 + size_t{point >= 0x800} + size_t{point >= 0x10000};
  for (size_t i = length - 1; i > 0; --i, point >>= 6) {
    out[i] = static_cast<char>(0x80 | (point & 0x3f));
  }
  out[0] = static_cast<char>((0xff00U >> length) | point);
  return length;
}

// 3.9: pairs of steps, in bytes and in lines, to where each line starts.
int64_t LineFromStarts(Table table, int64_t line, int64_t offset) {
  for (size_t at = 0; at + 1 < table.size(); at += 2) {
    offset -= table[at];
    if (offset < 0) break;
    line += static_cast<int8_t>(table[at + 1]);
  }
  return line;
}

// 3.10: pairs of a range's length and the step to its line.
int64_t LineFromRanges(Table table, int64_t line, int64_t offset) {
  for (size_t at = 0; at + 1 < table.size(); at += 2) {
    const bool has_line = table[at + 1] != 0x80;
    if (has_line) line += static_cast<int8_t>(table[at + 1]);
    offset -= table[at];
    if (offset < 0) return has_line ? line : 0;
  }
  return 0;
}

int64_t SignedVarint(Table bytes) {
  uint64_t value = 0;
  for (size_t i = 0; i < bytes.size() && i < 6; ++i) {
    value |= uint64_t{bytes[i] & 0x3fU} << (6 * i);
    if ((bytes[i] & 0x40) == 0) break;
  }
  const auto size = static_cast<int64_t>(value >> 1);
  return (value & 1) != 0 ? -size : size;
}

// From 3.11: entries of several forms. Only an entry's first byte has the top bit set.
int64_t LineFromLocations(Table table, int64_t line, int64_t offset) {
  constexpr int kOneLine = 10;  // And the next two, for steps of 0, 1 and 2 lines.
  constexpr int kNoColumns = 13;
  constexpr int kNoLocation = 15;
  for (size_t at = 0; at < table.size(); ++at) {
    if ((table[at] & 0x80) == 0) continue;
    const int form = (table[at] >> 3) & 15;
    if (form >= kOneLine && form != kNoLocation) {
      line += form < kNoColumns ? form - kOneLine : SignedVarint(table.subspan(at + 1));
    }
    offset -= int64_t{2} * ((table[at] & 7) + 1);
    if (offset < 0) return form == kNoLocation ? 0 : line;
  }
  return 0;
}

}  // namespace

format::Id InternUnicode(const Layout& layout, Object text) {
  const auto length = Read<size_t>(text, kObjectLength);
  const auto state = Read<uint8_t>(text, kStringState);
  const size_t width = (state >> 2) & 7;
  const bool is_compact = (state & 0x20) != 0;
  const bool is_ascii = (state & 0x40) != 0;
  if (is_compact && is_ascii) return recorder::InternString({text + layout.ascii_data, length});

  const Object data = is_compact ? text + layout.unicode_data : Read(text, layout.unicode_data);
  if (data == nullptr || width > sizeof(uint32_t)) return 0;
  char encoded[kMaxEncodedName];
  size_t size = 0;
  for (size_t i = 0; i < length && size + kMaxUtf8Length <= sizeof(encoded); ++i) {
    uint32_t point = 0;
    std::memcpy(&point, data + (i * width), width);
    size += EncodeUtf8(point, encoded + size);
  }
  return recorder::InternString({encoded, size});
}

uint32_t LineAt(const Layout& layout, Object code, int64_t offset) {
  const Object bytes = Read(code, layout.code_line_table);
  const Table table(reinterpret_cast<const uint8_t*>(bytes + kBytesData),
                    Read<size_t>(bytes, kObjectLength));
  int64_t line = Read<int32_t>(code, layout.code_first_line);
  if (offset >= 0) {
    if (layout.minor == 9) {
      line = LineFromStarts(table, line, offset);
    } else if (layout.minor == 10) {
      line = LineFromRanges(table, line, offset);
    } else {
      line = LineFromLocations(table, line, offset);
    }
  }
  return line > 0 ? static_cast<uint32_t>(line) : 0;
}

}  // namespace vramshim::shim::python
