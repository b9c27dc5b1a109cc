#include "reader/input/name_merger.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace vramshim {
namespace {

constexpr std::string_view kMergedSuffix = " (merged)";
constexpr size_t kBytesOfAName = 256;

// Without its file, a frame could not be blamed.
bool NamesCode(std::string_view name) {
  return absl::StrContains(name, ".py") || name.ends_with(".so") || absl::StrContains(name, ".so.");
}

// The name with # for each number, be it decimal or part of a hash or a UUID.
std::string SortOf(std::string_view name) {
  constexpr size_t kShortestHash = 4;
  std::string sort;
  while (!name.empty()) {
    const size_t size = std::ranges::find_if_not(name, absl::ascii_isalnum) - name.begin();
    const std::string_view word = name.substr(0, std::max<size_t>(size, 1));
    const bool is_hash = size >= kShortestHash && std::ranges::all_of(word, absl::ascii_isxdigit);
    for (size_t at = 0; at < word.size(); ++at) {
      if (!is_hash && !absl::ascii_isdigit(word[at])) {
        sort += word[at];
      } else if (at == 0 || !sort.ends_with('#')) {
        sort += '#';
      }
    }
    name.remove_prefix(word.size());
  }
  return sort;
}

}  // namespace

std::optional<std::string> NameMerger::StandInFor(std::string_view name) {
  if (NamesCode(name) || name.ends_with(kMergedSuffix)) return std::nullopt;
  const size_t weight = 1 + (name.size() / kBytesOfAName);
  if (kept_ >= kAllKept) {
    const std::string sort = SortOf(name);
    const auto known = kept_by_sort_.find(sort);
    const bool is_known = known != kept_by_sort_.end();
    if (kept_ >= kMostKept || (is_known && known->second >= kKeptOfASort)) {
      return absl::StrCat(is_known ? sort : "other names", kMergedSuffix);
    }
    kept_by_sort_[sort] += weight;
  }
  kept_ += weight;
  return std::nullopt;
}

}  // namespace vramshim
