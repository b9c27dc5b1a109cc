// Small pieces of text, without the heap.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string_view>

#include "recorder/files.h"

namespace vramshim::shim {

using Text = recorder::Path;

class Decimal {
 public:
  explicit Decimal(uint64_t value);
  std::string_view view() const { return text_; }

 private:
  char text_[24];
};

Text Join(std::initializer_list<std::string_view> pieces);

// Empty where the variable is not set.
std::string_view Variable(const char* name);

Text HostName();
// Up to the first dot, as a file name.
Text ShortHostName();
// From the environment, else the uid: asking the name service could load libraries, or hang.
Text UserName();

// Nothing but digits, and below 2^32.
std::optional<uint32_t> ParseNumber(std::string_view text);

// As substr, which may throw.
constexpr std::string_view Slice(std::string_view text, size_t begin, size_t end = SIZE_MAX) {
  if (end < text.size()) text.remove_suffix(text.size() - end);
  text.remove_prefix(begin < text.size() ? begin : text.size());
  return text;
}

// Whatever the locale.
constexpr bool IsAlphanumeric(char c) {
  return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}
constexpr bool IsOneOf(char c, std::string_view set) {
  return set.find(c) != std::string_view::npos;
}
bool EqualsIgnoringCase(std::string_view text, std::string_view lower);

// With \xNN for each byte that a terminal could take for a control.
void AppendPrintable(Text& out, std::string_view text);

// As one printable word that a shell reads back unchanged.
void AppendShellWord(Text& out, std::string_view word);

// As a short, visible file name that needs no quoting. Different texts give different names.
void AppendFileName(Text& out, std::string_view text);

}  // namespace vramshim::shim
