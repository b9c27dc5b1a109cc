// What `history` shows, as the events go by.
#pragma once

#include <functional>

#include "reader/analysis/views/history.h"
#include "reader/output/json/writer.h"
#include "reader/output/text/writer.h"

namespace vramshim {

using EmitEntry = std::function<void(const HistoryEntry&)>;
using HistoryFeed = std::function<absl::StatusOr<Coverage>(const EmitEntry&)>;

struct HistoryReport {
  const ProcessInfo& process;
  Sites& sites;
  HistoryFeed feed;
  bool with_stacks = false;
};

// One object, on one line.
void WriteHistoryEntry(const HistoryEntry& entry, Sites& sites, bool with_stack, JsonWriter& json);

absl::Status WriteHistory(const HistoryReport& report, JsonWriter& json);
absl::Status WriteHistory(const HistoryReport& report, TextWriter& out);

}  // namespace vramshim
