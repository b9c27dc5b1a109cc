#include "common/text.h"

#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>

#include "recorder/hash.h"

namespace vramshim::shim {
namespace {

// The bytes of the printable UTF-8 character that `text` starts with, or zero.
size_t PrintableLength(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  if (lead < 0x80) return lead >= 0x20 && lead != 0x7f ? 1 : 0;
  const size_t length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
  if (lead < 0xc2 || lead > 0xf4 || text.size() < length) return 0;
  const auto continues = [](char c) { return (c & 0xc0) == 0x80; };
  const bool is_c1_control = lead == 0xc2 && static_cast<uint8_t>(text[1]) < 0xa0;
  return !is_c1_control && std::ranges::all_of(Slice(text, 1, length), continues) ? length : 0;
}

bool IsPrintable(std::string_view text) {
  while (!text.empty() && PrintableLength(text) != 0) text.remove_prefix(PrintableLength(text));
  return text.empty();
}

void AppendEscaped(Text& out, std::string_view text, std::string_view also_escape) {
  while (!text.empty()) {
    const size_t length = IsOneOf(text[0], also_escape) ? 0 : PrintableLength(text);
    char escape[8];
    std::snprintf(escape, sizeof(escape), "\\x%02x", static_cast<uint8_t>(text[0]));
    out.Append(length == 0 ? escape : Slice(text, 0, length));
    text.remove_prefix(std::max<size_t>(length, 1));
  }
}

}  // namespace

Decimal::Decimal(uint64_t value) { std::snprintf(text_, sizeof(text_), "%" PRIu64, value); }

Text Join(std::initializer_list<std::string_view> pieces) {
  Text text;
  for (const std::string_view piece : pieces) text.Append(piece);
  return text;
}

std::string_view Variable(const char* name) {
  const char* const value = std::getenv(name);
  return value == nullptr ? "" : value;
}

Text HostName() {
  utsname names = {};
  uname(&names);
  return Text(names.nodename);
}

Text ShortHostName() {
  const Text host = HostName();
  Text name;
  AppendFileName(name, Slice(host.view(), 0, host.view().find('.')));
  return name;
}

Text UserName() {
  for (const char* const variable : {"USER", "LOGNAME"}) {
    if (!Variable(variable).empty()) return Text(Variable(variable));
  }
  return Text(Decimal(getuid()).view());
}

std::optional<uint32_t> ParseNumber(std::string_view text) {
  if (text.empty()) return std::nullopt;
  uint64_t value = 0;
  for (const char c : text) {
    value = (value * 10) + (c - '0');
    if (c < '0' || c > '9' || value > UINT32_MAX) return std::nullopt;
  }
  return value;
}

bool EqualsIgnoringCase(std::string_view text, std::string_view lower) {
  return std::ranges::equal(text, lower, {},
                            [](char c) { return c >= 'A' && c <= 'Z' ? c | 0x20 : c; });
}

void AppendPrintable(Text& out, std::string_view text) { AppendEscaped(out, text, ""); }

void AppendShellWord(Text& out, std::string_view word) {
  const auto is_plain = [](char c) { return IsAlphanumeric(c) || IsOneOf(c, "%+,-./:=@_"); };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) {
    out.Append(word);
    return;
  }
  if (IsPrintable(word)) {
    out.Append("'");
    for (const char& c : word) out.Append(c == '\'' ? "'\\''" : std::string_view(&c, 1));
  } else {
    AppendEscaped(out.Append("$'"), word, "'\\");
  }
  out.Append("'");
}

void AppendFileName(Text& out, std::string_view text) {
  constexpr size_t kMaxSize = 100;
  bool is_changed = text.empty() || text.size() > kMaxSize;
  for (const char& c : Slice(text, 0, kMaxSize)) {
    const bool is_safe = IsAlphanumeric(c) || (&c != text.data() && IsOneOf(c, "-._+"));
    out.Append(is_safe ? std::string_view(&c, 1) : "_");
    is_changed |= !is_safe;
  }
  if (!is_changed) return;
  char hash[16];
  std::snprintf(hash, sizeof(hash), "_%08x", static_cast<uint32_t>(HashText(text)));
  out.Append(hash);
}

}  // namespace vramshim::shim
