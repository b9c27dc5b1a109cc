// What a whole run shows about its blocks, for a second pass that goes through them in order.
#pragma once

#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "reader/analysis/program/categories.h"
#include "reader/model/replay.h"

namespace vramshim {

struct Hindsight {
  std::unique_ptr<Categories> categories;
  int64_t first_time_ns = 0;
  int64_t last_time_ns = 0;
};

absl::StatusOr<Hindsight> LookAhead(const Reading& reading);

}  // namespace vramshim
