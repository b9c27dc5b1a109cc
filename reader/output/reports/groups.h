// What `top` shows by category, phase, module, operator or tensor.
#pragma once

#include <string_view>
#include <vector>

#include "reader/analysis/moments/groups.h"
#include "reader/analysis/moments/moment.h"
#include "reader/output/json/writer.h"
#include "reader/output/text/writer.h"

namespace vramshim {

struct GroupsReport {
  const ProcessInfo& process;
  const StateAtMoment& state;
  std::vector<BlockGroups> devices;  // For each of state.devices.
};

void WriteGroups(const GroupsReport& report, JsonWriter& json);
void WriteGroups(const GroupsReport& report, TextWriter& out);
// One device's table.
void WriteGroups(const BlockGroups& groups, TextWriter& out);
// The same, as a list in the object under way.
void AddGroups(std::string_view key, const BlockGroups& groups, JsonWriter& json);

}  // namespace vramshim
