// Keeps the number of different names bounded, where a program names a range after each request.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"

namespace vramshim {

// The first names are all kept. After them, those that differ only in their numbers share a small
// allowance, so that a flood of one sort leaves room for the names that come after it.
class NameMerger {
 public:
  static constexpr size_t kAllKept = 100'000;
  static constexpr size_t kKeptOfASort = 1'000;
  static constexpr size_t kMostKept = 150'000;

  // For a name that is new. Returns nothing if it is to be kept, and else what stands for it, such
  // as "request # (merged)".
  std::optional<std::string> StandInFor(std::string_view name);

 private:
  size_t kept_ = 0;  // A long name counts as several.
  absl::flat_hash_map<std::string, size_t> kept_by_sort_;
};

}  // namespace vramshim
