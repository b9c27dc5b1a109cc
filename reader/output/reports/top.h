// What `top` shows.
#pragma once

#include <variant>

#include "reader/analysis/moments/groups.h"
#include "reader/analysis/moments/library_holders.h"
#include "reader/analysis/moments/moment.h"
#include "reader/output/json/writer.h"
#include "reader/output/text/writer.h"

namespace vramshim {

struct TopReport {
  const ProcessInfo& process;
  const StateAtMoment& state;
  Sites& sites;
  GroupBy by = GroupBy::kLine;                                         // Of Holders.
  std::vector<std::variant<Holders, BlockGroups, ByLibrary>> devices;  // For each of state.devices.
};

void WriteTop(const TopReport& report, JsonWriter& json);
void WriteTop(const TopReport& report, TextWriter& out);

}  // namespace vramshim
