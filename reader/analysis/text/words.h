// Tests of a name or a path against a few words.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <string_view>

#include "absl/strings/match.h"

namespace vramshim {

inline bool IsAny(std::string_view text, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, text) != words.end();
}

inline bool StartsWithAny(std::string_view text, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [&](auto word) { return text.starts_with(word); });
}

inline bool ContainsAny(std::string_view text, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [&](auto word) { return absl::StrContains(text, word); });
}

}  // namespace vramshim
