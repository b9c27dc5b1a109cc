// A made-up training job, written through the real recorder.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

namespace vramshim::sample {

enum class Scenario : uint8_t { kHealthy, kLeak, kFragmentation, kKilled };
inline constexpr std::string_view kScenarioNames[] = {"healthy", "leak", "fragmentation", "killed"};

struct Plan {
  Scenario scenario = Scenario::kLeak;
  uint32_t steps = 200;  // A leak is sized to fill the device in about as many.
  uint32_t ranks = 1;
  uint64_t seed = 1;
  uint64_t max_size = uint64_t{256} << 20;  // The recorder's budget for each rank.
};

struct Written {
  std::string job;
  std::string folder;  // The job's.
  uint32_t steps = 0;  // That were completed.
  int64_t duration_ns = 0;
  std::optional<uint32_t> failed_rank;  // The first.
};

// Adds a job to the folder `root`, whole or not at all. Each rank is written by a child process,
// so the caller must have no other threads. `on_progress` gets the part that is done.
absl::StatusOr<Written> Write(const Plan& plan, const std::string& root,
                              absl::FunctionRef<void(double)> on_progress);

}  // namespace vramshim::sample
