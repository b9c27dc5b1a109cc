#include "reader/analysis/moments/variables.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "reader/analysis/moments/holders.h"
#include "reader/analysis/process/process.h"
#include "reader/analysis/text/units.h"
#include "recorder/fact_names.h"
#include "recorder/walk_facts.h"

namespace vramshim {

VariableGroups GroupByVariable(const DeviceSnapshot& snapshot, const Categories& categories,
                               size_t limit, Sites& sites) {
  const Walks& walks = categories.walks();
  const Position moment = snapshot.mark.position;
  VariableGroups groups{.walk = walks.Nearest(moment)};
  if (groups.walk == nullptr) return groups;
  std::map<std::pair<Hold, std::string_view>, std::pair<CategoryBytes, Blame>> parts;
  for (const Block& block : snapshot.blocks) {
    if (block.waiting()) continue;
    const BlockHold hold = walks.HoldOf(block, moment);
    auto& [bytes, blame] = parts[{hold.hold, hold.path}];
    bytes[categories.CategoryOf(block)] += block.size;
    blame.Add(block.origin.stack, block.size);
  }
  for (const Variable& variable : walks.AddUp(snapshot.blocks, moment)) {
    groups.total_bytes += variable.bytes;
    if (groups.largest.size() == limit) {
      ++groups.other_groups;
      groups.other_bytes += variable.bytes;
      groups.other_blocks += variable.blocks;
      continue;
    }
    const auto& [bytes, blame] = parts[{variable.hold, variable.path}];
    const auto nodes = groups.walk->graph_nodes.find(variable.path);
    const bool has_nodes = variable.hold == Hold::kGraph && nodes != groups.walk->graph_nodes.end();
    groups.largest.push_back(
        {variable, bytes, blame.Largest(sites).site, has_nodes ? nodes->second : 0});
  }
  return groups;
}

std::string DescribeLimitsOfWalk(const VariableGroups& groups, const ProcessInfo& info) {
  if (groups.walk == nullptr) {
    const std::string state =
        FindFact(info.facts, fact::kVariables)
            .value_or("Only a PyTorch job that this release recorded can name its variables.");
    return absl::StrCat(
        "No variables were recorded. ",
        state != fact::kLayerOn ? state
        : info.ending == Ending::kRunning
            ? "The job is still running, so `top --by variable --now` can ask it."
            : "A job names them when it fails of an OOM, or when `top --by variable --now` asks "
              "it while it runs.");
  }
  if (!groups.walk->is_complete) {
    return absl::StrCat("The walk reached its limit after ",
                        Counted(groups.walk->objects, "object"), " and ",
                        FormatDuration(groups.walk->duration_ns),
                        ", so what is not known may have a variable too.");
  }
  const bool has_unknown = std::ranges::any_of(groups.largest, [](const VariableGroup& group) {
    return group.variable.hold == Hold::kUnknown;
  });
  return has_unknown ? "What is not known was not live when the job walked its variables." : "";
}

}  // namespace vramshim
