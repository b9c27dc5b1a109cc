// A run as a tool that polls would have seen it, except that no peak falls between two polls.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "reader/analysis/coverage.h"
#include "reader/model/replay.h"

namespace vramshim {

// Whether the source is itself such a tool's file, and whether that tool can see an OOM.
bool IsPolled(const ProcessInfo& info);
bool SeesOoms(const ProcessInfo& info);
// False for a tool that watched only host memory.
bool SeesGpus(const ProcessInfo& info);
// Whether another tool wrote it. Those keep no count of what they lose.
bool IsImported(const ProcessInfo& info);
// False where silence about the ending means nothing, as in a snapshot.
bool TellsEnding(const ProcessInfo& info);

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
};

struct PollingRules {
  std::optional<int> device;
  size_t max_polls = 0;   // For each device.
  size_t max_events = 0;  // The latest are kept. OOMs always are.
  absl::FunctionRef<bool(const Event&)> keeps;
};

struct PolledRun {
  std::vector<Poll> polls;  // In order, and their times never fall. Not empty.
  int64_t interval_ns = 0;
  Coverage coverage;
};

// A NotFound error if the process has no figures for a GPU.
absl::StatusOr<PolledRun> PollRun(const Reading& reading, const PollingRules& rules);

}  // namespace vramshim
