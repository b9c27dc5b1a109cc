// Gives each row of an nvidia-smi log its GPU and its time, which the log may not state.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>

#include "absl/status/status.h"
#include "reader/input/import/polled_source.h"
#include "reader/input/text/values.h"

namespace vramshim::smi {

struct Row {
  std::optional<text::Timestamp> time;
  std::optional<uint8_t> device;
  bool follows_header = false;
  uint64_t used = format::kUnknown;
  uint64_t free = format::kUnknown;
  uint64_t total = format::kUnknown;
  uint64_t busy = format::kUnknown;
};

// Takes at least one row. Either all have a time or none does, and likewise a device.
absl::Status AddPolls(std::deque<Row> rows, PolledSource& source);

}  // namespace vramshim::smi
