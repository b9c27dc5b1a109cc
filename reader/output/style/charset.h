// What the user's terminal can be expected to show.
#pragma once

#include <cstdlib>
#include <string_view>

#include "absl/strings/match.h"

namespace vramshim {

// By the variables alone, since the locale that they name need not be installed.
inline bool LocaleIsUtf8() {
  for (const char* name : {"LC_ALL", "LC_CTYPE", "LANG"}) {
    const char* const value = std::getenv(name);
    if (value == nullptr || std::string_view(value).empty()) continue;
    return absl::StrContainsIgnoreCase(value, "utf-8") ||
           absl::StrContainsIgnoreCase(value, "utf8");
  }
  return false;
}

}  // namespace vramshim
