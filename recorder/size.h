// Sizes as users write them, for the settings and for the reader's options.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace vramshim {

// "4096", "64M", "1.5 GiB", "2gb". Every unit is a power of 1024. Rounds down to whole bytes.
// A fraction needs a unit, since whoever writes 0.05 does not mean bytes.
constexpr std::optional<uint64_t> ParseSize(std::string_view text) {
  const auto take = [&](char lower) {
    const bool is_letter = lower >= 'a';
    const bool found = !text.empty() && (is_letter ? text[0] | 0x20 : text[0]) == lower;
    if (found) text.remove_prefix(1);
    return found;
  };
  // The number is digits / scale. These limits keep the arithmetic within 128 bits.
  constexpr int kMaxDigits = 20;
  unsigned __int128 digits = 0;
  unsigned __int128 scale = 1;
  int count = 0;
  for (bool is_fraction = false; count < kMaxDigits; ++count) {
    is_fraction = is_fraction || take('.');
    if (text.empty() || text[0] < '0' || text[0] > '9') break;
    digits = (digits * 10) + (text[0] - '0');
    if (is_fraction) scale *= 10;
    text.remove_prefix(1);
  }
  take(' ');
  int shift = 0;
  bool has_unit = false;
  for (const char unit : std::string_view("kmgtp")) {
    shift += 10;
    if (!take(unit)) continue;
    take('i');
    digits <<= shift;
    has_unit = true;
    break;
  }
  take('b');
  if (scale != 1 && !has_unit) return std::nullopt;
  if (count == 0 || !text.empty() || digits / scale > UINT64_MAX) return std::nullopt;
  return static_cast<uint64_t>(digits / scale);
}

}  // namespace vramshim
