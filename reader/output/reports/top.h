// What `top` shows.
#pragma once

#include "reader/analysis/moments/holders.h"
#include "reader/analysis/moments/moment.h"
#include "reader/output/json/writer.h"
#include "reader/output/text/writer.h"

namespace vramshim {

struct TopReport {
  const ProcessInfo& process;
  const StateAtMoment& state;
  Sites& sites;
  GroupBy by = GroupBy::kLine;
  std::vector<Holders> holders;  // For each of state.devices.
};

void WriteTop(const TopReport& report, JsonWriter& json);
void WriteTop(const TopReport& report, TextWriter& out);

}  // namespace vramshim
