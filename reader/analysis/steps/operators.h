// What each operator cost over a whole recording.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string_view>

#include "absl/status/statusor.h"
#include "reader/model/replay.h"

namespace vramshim {

// An operator includes those that it calls. Calls and host time are those for all devices.
struct OperatorFigures {
  uint64_t calls = 0;
  int64_t host_ns = 0;
  std::optional<int64_t> device_ns;  // Only a profiler's trace has it.
  uint64_t allocated = 0;            // In all, whether freed since or not.
};

// By name, which lasts as long as the Symbols.
using OperatorTable = std::map<std::string_view, OperatorFigures>;

// For each device on which an operator allocated or ran.
absl::StatusOr<std::map<int, OperatorTable>> MeasureOperators(const Reading& reading);

}  // namespace vramshim
