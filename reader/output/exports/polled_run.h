// A run as a tool that polls would have seen it, except that no peak falls between two polls.
// Unlike a timeline's bucket, each poll has all its figures from one moment.
#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "reader/analysis/process/coverage.h"
#include "reader/analysis/program/categories.h"
#include "reader/model/replay.h"

namespace vramshim {

// With no allocator, `allocated` is what was asked of the driver and `reserved` what it holds.
struct Poll {
  Mark mark;
  int device = 0;
  std::optional<uint64_t> allocated;
  std::optional<uint64_t> reserved;
  std::optional<uint64_t> used;  // These are the whole device's, from its latest sample.
  std::optional<uint64_t> total;
  // What happened at this moment, if it is not just a poll: the edge of a phase, the end of a
  // step, a step's value or an OOM.
  std::optional<Event> event;
  // These two come with PollingRules::categories.
  std::optional<std::pair<Phase, Phase>> turn;  // From one phase to the next.
  std::optional<CategoryBytes> categories;      // They add up to `allocated`.
};

struct PollingRules {
  std::optional<int> device;
  size_t max_polls = 0;   // For each device.
  size_t max_events = 0;  // The latest are kept. OOMs always are.
  absl::FunctionRef<bool(const Event&)> keeps;
  const Categories* categories = nullptr;  // From an earlier pass.
};

struct PolledRun {
  std::vector<Poll> polls;  // In order, and their times never fall. Not empty.
  int64_t interval_ns = 0;
  Coverage coverage;
};

// A NotFound error if the process has no figures for a GPU.
absl::StatusOr<PolledRun> PollRun(const Reading& reading, const PollingRules& rules);

}  // namespace vramshim
