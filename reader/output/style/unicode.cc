#include "reader/output/style/unicode.h"

#include <utf8proc.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"

namespace vramshim {
namespace {

constexpr std::string_view kEllipsis = "...";

size_t WidthOf(const Character& character) {
  if (character.code < 0x80 || !character.valid) return 1;
  return utf8proc_charwidth(static_cast<int32_t>(character.code));
}

}  // namespace

Character TakeCharacter(std::string_view& text) {
  const auto* const bytes = reinterpret_cast<const uint8_t*>(text.data());
  int32_t code = *bytes;
  const ptrdiff_t size = code < 0x80 ? 1 : utf8proc_iterate(bytes, std::ssize(text), &code);
  const Character character = size > 0
                                  ? Character{text.substr(0, size), static_cast<uint32_t>(code)}
                                  : Character{text.substr(0, 1), *bytes, false};
  text.remove_prefix(character.bytes.size());
  return character;
}

// Beyond the control codes, these are the marks of direction and the separators of lines.
bool IsControl(uint32_t code) {
  if (code <= 0x9f) return code < ' ' || code > '~';
  return code == 0x200e || code == 0x200f || (code >= 0x2028 && code <= 0x202e) ||
         (code >= 0x2066 && code <= 0x2069);
}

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
  while (!text.empty()) width += WidthOf(TakeCharacter(text));
  return width;
}

std::string_view FirstColumns(std::string_view text, size_t width) {
  size_t size = 0;
  for (std::string_view rest = text; !rest.empty();) {
    const Character next = TakeCharacter(rest);
    if (WidthOf(next) > width) break;
    width -= WidthOf(next);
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
  while (rest > room) rest -= WidthOf(TakeCharacter(text));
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
