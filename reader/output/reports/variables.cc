#include "reader/output/reports/variables.h"

#include <algorithm>
#include <span>

#include "absl/strings/str_cat.h"
#include "reader/analysis/text/units.h"
#include "reader/output/json/common.h"
#include "reader/output/text/common.h"
#include "reader/output/text/table.h"

namespace vramshim {
namespace {

void AddVariableFields(const Variable& variable, JsonWriter& json) {
  json.Field("name", IfAny(variable.path));
  json.Field("hold", HoldKey(variable.hold));
  json.Field("bytes", variable.bytes);
  json.Field("count", variable.blocks);
  json.Field("shape", IfAny(variable.shape));
  json.Field("dtype", IfAny(variable.dtype));
  json.Field("also_held_by", IfAny(variable.other_path));
  json.Field("small_view", variable.is_small_view);
  json.Field("has_graph", variable.has_graph);
  json.Field("title", NameOf(variable));
  json.Field("summary", DescribeVariable(variable));
}

std::string DescribeContents(const VariableGroup& group) {
  const Variable& variable = group.variable;
  std::string contents = variable.dtype;
  if (!variable.shape.empty()) absl::StrAppend(&contents, " ", variable.shape);
  if (group.graph_nodes != 0) contents = Counted(group.graph_nodes, "node");
  if (!group.site.frame) return contents;
  return absl::StrCat(contents, contents.empty() ? "" : ", ", "from ", Place(*group.site.frame));
}

}  // namespace

void WriteVariables(const VariableGroups& groups, const ProcessInfo& info, TextWriter& out) {
  if (groups.walk != nullptr && groups.largest.empty()) out.Indented("Nothing was allocated.");
  if (!groups.largest.empty()) {
    Table table({Right("Size"), Right("Share"), Right("Blocks"), Left("Held by")});
    const auto add = [&](uint64_t bytes, uint64_t blocks, std::string name) {
      table.Add({FormatSize(bytes), Percent(bytes, groups.total_bytes), FormatCount(blocks),
                 std::move(name)});
    };
    for (const VariableGroup& group : groups.largest) {
      add(group.variable.bytes, group.variable.blocks, NameOf(group.variable));
      if (group.variable.bytes < groups.total_bytes / 100) continue;
      for (const std::string& note : {DescribeContents(group), RemarksOn(group.variable)}) {
        if (!note.empty()) table.AddNote(note);
      }
    }
    if (groups.other_groups != 0) {
      add(groups.other_bytes, groups.other_blocks, Counted(groups.other_groups, "other"));
    }
    table.Write(out);
  }
  if (const std::string limits = DescribeLimitsOfWalk(groups, info); !limits.empty()) {
    out.Gap();
    out.Indented(limits);
  }
}

void AddVariables(const VariableGroups& groups, const ProcessInfo& info, JsonWriter& json) {
  const Walk* const walk = groups.walk;
  json.Field("by", "variable");
  json.Key("walk");
  walk == nullptr ? json.Null() : json.Object([&] {
    json.Field("reason", walk->was_asked ? "asked" : "failure");
    json.Field("complete", walk->is_complete);
    json.Field("objects", walk->objects);
    json.Field("duration_seconds", Seconds(walk->duration_ns));
  });
  json.Field("note", IfAny(DescribeLimitsOfWalk(groups, info)));
  json.Field("held_bytes", If(walk != nullptr, groups.total_bytes));
  json.Objects("groups", groups.largest, [&](const VariableGroup& group) {
    AddVariableFields(group.variable, json);
    json.Field("graph_nodes", If(group.graph_nodes != 0, group.graph_nodes));
    WriteFrame(group.site.frame, json.Key("site"));
    WriteCategories(group.categories, json.Key("categories"));
  });
  json.Field("other_bytes", If(walk != nullptr, groups.other_bytes));
}

void AddVariable(const std::optional<Variable>& variable, JsonWriter& json) {
  json.Field("variable", variable ? IfAny(variable->path) : std::nullopt);
  json.Key("held_by").ObjectOrNull(variable,
                                   [&](const Variable& each) { AddVariableFields(each, json); });
}

void AddLargestVariables(const std::vector<Variable>& variables, JsonWriter& json) {
  constexpr size_t kLargest = 10;
  if (variables.empty()) return json.Key("variables").Null();
  json.Objects("variables", std::span(variables).first(std::min(kLargest, variables.size())),
               [&](const Variable& variable) { AddVariableFields(variable, json); });
}

}  // namespace vramshim
