#include "reader/output/tui/keys.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <utility>

#include "reader/output/style/unicode.h"

namespace vramshim::tui {
namespace {

constexpr std::pair<std::string_view, std::string_view> kSequences[] = {
    {"\r", key::kEnter},         {"\n", key::kEnter},       {"\t", key::kTab},
    {"\x7f", key::kBackspace},   {"\b", key::kBackspace},   {"\f", key::kRedraw},
    {"\x1b", key::kEscape},      {"\x1b[A", key::kUp},      {"\x1bOA", key::kUp},
    {"\x1b[B", key::kDown},      {"\x1bOB", key::kDown},    {"\x1b[C", key::kRight},
    {"\x1bOC", key::kRight},     {"\x1b[D", key::kLeft},    {"\x1bOD", key::kLeft},
    {"\x1b[H", key::kHome},      {"\x1bOH", key::kHome},    {"\x1b[1~", key::kHome},
    {"\x1b[7~", key::kHome},     {"\x1b[F", key::kEnd},     {"\x1bOF", key::kEnd},
    {"\x1b[4~", key::kEnd},      {"\x1b[8~", key::kEnd},    {"\x1b[5~", key::kPageUp},
    {"\x1b[6~", key::kPageDown}, {"\x1b[Z", key::kBackTab}, {"\x1b[1;2C", key::kPageDown},
    {"\x1b[1;2D", key::kPageUp}};

// More than there are if the rest has yet to come.
size_t BytesOfKey(std::string_view bytes) {
  if (bytes[0] != '\x1b') return std::clamp(std::countl_one(static_cast<uint8_t>(bytes[0])), 1, 4);
  if (bytes.size() == 1) return 2;
  if (bytes[1] == 'O') return 3;
  if (bytes[1] != '[') return 1;
  size_t end = 2;
  while (end < bytes.size() && bytes[end] >= ' ' && bytes[end] < '@') ++end;
  return end + 1;
}

}  // namespace

std::vector<std::string> TakeKeys(std::string& bytes, bool is_all) {
  std::vector<std::string> keys;
  while (!bytes.empty() && (is_all || BytesOfKey(bytes) <= bytes.size())) {
    const std::string sequence = bytes.substr(0, BytesOfKey(bytes));
    bytes.erase(0, sequence.size());
    const auto* const named =
        std::ranges::find_if(kSequences, [&](const auto& each) { return each.first == sequence; });
    if (named != std::end(kSequences)) {
      keys.emplace_back(named->second);
    } else if (Printable(sequence) == sequence) {
      keys.push_back(sequence);
    }
  }
  return keys;
}

bool Navigate(std::string_view pressed, size_t page, size_t last, size_t& place) {
  place = std::min(place, last);
  if (pressed == key::kUp || pressed == "k") {
    place -= std::min<size_t>(place, 1);
  } else if (pressed == key::kDown || pressed == "j") {
    place = std::min(place + 1, last);
  } else if (pressed == key::kPageUp) {
    place -= std::min(place, page);
  } else if (pressed == key::kPageDown) {
    place = std::min(place + page, last);
  } else if (pressed == key::kHome || pressed == "g") {
    place = 0;
  } else if (pressed == key::kEnd || pressed == "G") {
    place = last;
  } else {
    return false;
  }
  return true;
}

}  // namespace vramshim::tui
