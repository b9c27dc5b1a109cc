// One column of a sealed block, as format.h lays it down.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>

namespace vramshim::vseg {

class Column {
 public:
  // So many bytes after a column's end must be readable.
  static constexpr size_t kPadding = 8;

  Column() = default;
  explicit Column(std::string_view bytes) : at_(bytes.data()), end_(at_ + bytes.size()) {}

  // Once it has been asked for more than it holds. What it gave for that is nonsense, and it must
  // not be asked for another number.
  bool overrun() const { return at_ > end_; }

  [[gnu::always_inline]] uint64_t NextVarint() {
    const uint64_t word = Word();
    if ((word & 0x80) == 0) {
      ++at_;
      return word & 0x7f;
    }
    // Lengths are unpredictable, so all the groups of seven bits are gathered at once.
    const uint64_t ends = ~word & kHighBits;
    if (ends == 0) [[unlikely]]
      return NextLongVarint();
    at_ += (std::countr_zero(ends) / 8) + 1;
    uint64_t bits = word & (ends ^ (ends - 1));
    bits = (bits & 0x007f007f007f007f) | (bits & 0x7f007f007f007f00) >> 1;
    bits = (bits & 0x00003fff00003fff) | (bits & 0x3fff00003fff0000) >> 2;
    return (bits & 0x000000000fffffff) | (bits & 0x0fffffff00000000) >> 4;
  }

  [[gnu::always_inline]] uint64_t NextChange() {
    if (*at_ == 0) {
      ++at_;
      return previous_;
    }
    return previous_ += Unzigzag(NextVarint());
  }

  std::string_view NextBytes(size_t size) {
    if (overrun() || size > static_cast<size_t>(end_ - at_)) [[unlikely]] {
      Overrun();
      return {};
    }
    at_ += size;
    return {at_ - size, size};
  }

  // These two return how many they could fill in.
  size_t NextVarints(std::span<uint32_t> values);
  template <typename Number>
  size_t NextChanges(std::span<Number> values);

 private:
  static constexpr uint64_t kHighBits = 0x8080808080808080;
  static constexpr char kNothing[kPadding] = {};

  static uint64_t Unzigzag(uint64_t bits) { return (bits >> 1) ^ -(bits & 1); }

  uint64_t Word() const {
    uint64_t word = 0;
    std::memcpy(&word, at_, sizeof(word));
    return word;
  }

  uint64_t Overrun() {
    at_ = end_ + 1;
    return 0;
  }

  [[gnu::always_inline]] uint64_t NextLongVarint() {
    uint64_t value = 0;
    for (int shift = 0; at_ < end_ && shift < 64; shift += 7) {
      const auto byte = static_cast<uint8_t>(*at_++);
      value |= uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return value;
    }
    return Overrun();
  }

  const char* at_ = kNothing;
  const char* end_ = kNothing;
  uint64_t previous_ = 0;
};

inline size_t Column::NextVarints(std::span<uint32_t> values) {
  Column column = *this;  // A local stays in registers.
  size_t count = 0;
  for (; count < values.size(); ++count) {
    values[count] = column.NextVarint();
    if (column.overrun()) break;
  }
  *this = column;
  return count;
}

template <typename Number>
size_t Column::NextChanges(std::span<Number> values) {
  constexpr size_t kGroup = sizeof(uint64_t);
  Column column = *this;
  size_t count = 0;
  while (count < values.size() && !column.overrun()) {
    const size_t end = std::min(count + kGroup, values.size());
    // Threads, scopes and steps seldom change, and the sequence mostly rises by one.
    if (end - count == kGroup && column.end_ - column.at_ >= ptrdiff_t{kGroup}) {
      const uint64_t word = column.Word();
      if (std::rotl(word, 8) == word && (word & kHighBits) == 0) {
        const uint64_t change = Unzigzag(word & 0x7f);
#pragma GCC unroll 8
        for (size_t i = 0; i < kGroup; ++i) values[count + i] = column.previous_ += change;
        column.at_ += kGroup;
        count = end;
        continue;
      }
    }
    for (; count < end; ++count) {
      values[count] = column.previous_ += Unzigzag(column.NextVarint());
      if (column.overrun()) break;
    }
  }
  *this = column;
  return count;
}

}  // namespace vramshim::vseg
