#include "reader/output/style/unicode.h"

#include <algorithm>
#include <bit>
#include <span>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"

namespace vramshim {
namespace {

constexpr std::string_view kEllipsis = "...";

struct Range {
  uint32_t first;
  uint32_t last;
};

constexpr Range kControls[] = {
    {0, 0x1f}, {0x7f, 0x9f}, {0x200e, 0x200f}, {0x2028, 0x202e}, {0x2066, 0x2069}};
constexpr Range kCombining[] = {{0x300, 0x36f}, {0x200b, 0x200d}, {0xfe00, 0xfe0f}};
constexpr Range kWide[] = {{0x1100, 0x115f}, {0x2e80, 0xa4cf},   {0xac00, 0xd7a3},
                           {0xf900, 0xfaff}, {0xfe30, 0xfe6f},   {0xff00, 0xff60},
                           {0xffe0, 0xffe6}, {0x1f300, 0x1faff}, {0x20000, 0x3fffd}};

bool IsIn(std::span<const Range> ranges, uint32_t code) {
  return std::ranges::any_of(ranges, [&](Range r) { return r.first <= code && code <= r.last; });
}

size_t WidthOf(uint32_t code) {
  if (code < 0x80) return 1;
  if (IsIn(kCombining, code)) return 0;
  return IsIn(kWide, code) ? 2 : 1;
}

Character Decode(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  const size_t size = std::countl_one(lead);
  if (size == 0) return {text.substr(0, 1), lead};
  const Character invalid = {text.substr(0, 1), lead, false};
  if (size == 1 || size > 4 || size > text.size()) return invalid;
  uint32_t code = lead & (0x7fU >> size);
  for (const uint8_t byte : text.substr(1, size - 1)) {
    if ((byte & 0xc0) != 0x80) return invalid;
    code = (code << 6) | (byte & 0x3f);
  }
  constexpr uint32_t kLowest[] = {0x80, 0x800, 0x10000};
  const bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
  if (code < kLowest[size - 2] || code > 0x10ffff || is_surrogate) return invalid;
  return {text.substr(0, size), code};
}

}  // namespace

Character TakeCharacter(std::string_view& text) {
  const Character character = Decode(text);
  text.remove_prefix(character.bytes.size());
  return character;
}

bool IsControl(uint32_t code) { return (code < ' ' || code > '~') && IsIn(kControls, code); }

std::string ValidUtf8(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const Character next = TakeCharacter(text);
    result += next.valid ? next.bytes : kReplacementCharacter;
  }
  return result;
}

std::string Printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const Character next = TakeCharacter(text);
    if (next.valid && !IsControl(next.code)) {
      result += next.bytes;
    } else if (next.code <= 0xff) {
      absl::StrAppendFormat(&result, "\\x%02x", next.code);
    } else {
      absl::StrAppendFormat(&result, "\\u%04x", next.code);
    }
  }
  return result;
}

size_t Width(std::string_view text) {
  size_t width = 0;
  while (!text.empty()) width += WidthOf(TakeCharacter(text).code);
  return width;
}

std::string_view FirstColumns(std::string_view text, size_t width) {
  size_t size = 0;
  for (std::string_view rest = text; !rest.empty();) {
    const Character next = TakeCharacter(rest);
    if (WidthOf(next.code) > width) break;
    width -= WidthOf(next.code);
    size += next.bytes.size();
  }
  return text.substr(0, size);
}

std::string ShortenEnd(std::string_view text, size_t width) {
  if (Width(text) <= width || width <= kEllipsis.size()) {
    return std::string(FirstColumns(text, width));
  }
  return absl::StrCat(FirstColumns(text, width - kEllipsis.size()), kEllipsis);
}

std::string ShortenMiddle(std::string_view text, size_t width) {
  size_t rest = Width(text);
  if (rest <= width || width <= kEllipsis.size()) return ShortenEnd(text, width);
  const std::string head = absl::StrCat(FirstColumns(text, width / 4), kEllipsis);
  const size_t room = width - std::min(width, Width(head));
  while (rest > room) rest -= WidthOf(TakeCharacter(text).code);
  return absl::StrCat(head, text);
}

std::string ShellQuote(std::string_view word) {
  const auto is_plain = [](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains("%+,-./:=@_", c);
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return std::string(word);
  return absl::StrCat("'", absl::StrReplaceAll(word, {{"'", "'\\''"}}), "'");
}

std::string ShellLine(const std::vector<std::string>& words) {
  return absl::StrJoin(
      words, " ", [](std::string* line, const std::string& word) { *line += ShellQuote(word); });
}

}  // namespace vramshim
