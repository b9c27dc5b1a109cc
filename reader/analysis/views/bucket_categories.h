// What the allocated bytes were for, at the highest moment of each bucket of a timeline.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "reader/analysis/program/category.h"
#include "reader/analysis/views/timeline.h"

namespace vramshim {

// By device and bucket. Unset where the blocks are not known, as in a trimmed part.
using BucketCategories = std::map<int, std::vector<std::optional<CategoryBytes>>>;

// Takes two more passes.
absl::StatusOr<BucketCategories> DivideBuckets(const Reading& reading, const Timeline& timeline);

}  // namespace vramshim
