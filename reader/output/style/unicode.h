// Users' text may be any bytes. These make it safe to write and tell how wide it is.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace vramshim {

inline constexpr std::string_view kReplacementCharacter = "\xef\xbf\xbd";

struct Character {
  std::string_view bytes;
  uint32_t code = 0;
  bool valid = true;  // Otherwise one byte that is not UTF-8.
};

// Removes the first character of `text`, which is not empty.
Character TakeCharacter(std::string_view& text);
// Whether a terminal would act on it, or reorder the text around it.
bool IsControl(uint32_t code);

// With U+FFFD for each byte that is not UTF-8.
std::string ValidUtf8(std::string_view text);
// With control characters and bytes that are not UTF-8 spelled out, as in "\x1b".
std::string Printable(std::string_view text);

// These count a terminal's columns, in printable text.
size_t Width(std::string_view text);
std::string_view FirstColumns(std::string_view text, size_t width);
// Puts "..." for the end, or for the middle, of text that is too wide.
std::string ShortenEnd(std::string_view text, size_t width);
std::string ShortenMiddle(std::string_view text, size_t width);

// One word of a POSIX shell's command line.
std::string ShellQuote(std::string_view word);
std::string ShellLine(const std::vector<std::string>& words);

}  // namespace vramshim
