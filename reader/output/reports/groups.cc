#include "reader/output/reports/groups.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "reader/analysis/text/units.h"
#include "reader/output/json/common.h"
#include "reader/output/style/unicode.h"
#include "reader/output/text/common.h"
#include "reader/output/text/table.h"

namespace vramshim {
namespace {

struct Words {
  std::string_view key, title, nameless, hint;
};

const Words& WordsFor(Facet facet) {
  static constexpr Words kWords[] = {
      {"category", "Category"},
      {"phase", "Allocated during"},
      {"module", "Module", "(outside any module)",
       "No module is known: no block here was allocated beneath a forward method."},
      {"op", "Operator", "(no operator)",
       "Operators were not recorded. Run the job with VRAMSHIM_OPERATORS=1."},
      {"tensor", "Tensor", "(unnamed)", "No block has a name. vramshim.watch(model) gives them."}};
  return kWords[static_cast<size_t>(facet)];
}

// A twentieth of something else is not worth a word.
bool IsNearlyAll(uint64_t part, uint64_t whole) { return part >= whole - (whole / 20); }

std::string MainCategory(const BlockGroup& group) {
  const auto& bytes = group.categories.bytes;
  const auto most = std::ranges::max_element(bytes);
  return DescribeMainShare(CategoryName(static_cast<Category>(most - bytes.begin())), *most,
                           group.bytes);
}

std::string NameOf(const BlockGroup& group, Facet facet) {
  if (group.name.empty()) return std::string(WordsFor(facet).nameless);
  if (group.label) return DescribeLabel(*group.label);
  return group.named_phase.empty() ? group.name : absl::StrCat(group.named_phase, ": ", group.name);
}

void WriteOperators(const BlockGroups& groups, TextWriter& out) {
  const bool has_device_time = std::ranges::any_of(groups.largest, [](const BlockGroup& group) {
    return group.figures && group.figures->device_ns;
  });
  Table table({Right("Held"), Right("Allocated"), Right("Calls"), Right("Host time"),
               Right("GPU time", has_device_time), Left("Operator")});
  const auto add = [&](const BlockGroup& group, std::string name) {
    const auto& figures = group.figures;
    table.Add({group.bytes == 0 ? "-" : FormatSize(group.bytes),
               figures ? FormatSize(figures->allocated) : "",
               figures ? FormatCount(figures->calls) : "",
               figures ? FormatShortDuration(figures->host_ns) : "",
               figures && figures->device_ns ? FormatShortDuration(*figures->device_ns) : "",
               std::move(name)});
  };
  for (const BlockGroup& group : groups.largest) add(group, NameOf(group, groups.facet));
  if (groups.other_groups != 0) add(groups.others, Counted(groups.other_groups, "other"));
  table.Write(out);
  out.Indented("Held is at this moment. The other columns are sums over the whole recording.",
               Style::kDim);
}

// A table shortens a cell in its middle, which is where paths differ.
bool NamesNeedTheRow(const BlockGroups& groups) {
  constexpr size_t kRoomForBoth = 50;
  if (groups.facet != Facet::kModule && groups.facet != Facet::kTensor) return false;
  size_t name = 0;
  size_t remark = 0;
  for (const BlockGroup& group : groups.largest) {
    name = std::max(name, Width(NameOf(group, groups.facet)));
    remark = std::max(remark, Width(MainCategory(group)));
  }
  return name + remark > kRoomForBoth;
}

void WriteShares(const BlockGroups& groups, TextWriter& out) {
  const bool by_category = groups.facet == Facet::kCategory;
  const bool has_long_names = NamesNeedTheRow(groups);
  Table table({Right("Size"), Right("Share"), Right("Blocks"),
               Left(std::string(WordsFor(groups.facet).title)),
               Left(by_category ? "The most from" : "What", !has_long_names)});
  const auto add = [&](const BlockGroup& group, std::string name, std::string remark) {
    table.Add({FormatSize(group.bytes), Percent(group.bytes, groups.total_bytes),
               FormatCount(group.count), std::move(name), std::move(remark)});
  };
  for (const BlockGroup& group : groups.largest) {
    add(group, has_long_names && !group.name.empty() ? group.name : NameOf(group, groups.facet),
        by_category ? DescribeSite(group.site) : MainCategory(group));
    if (!has_long_names) continue;
    const Label label = group.label.value_or(Label{});
    const std::string layout = DescribeLabel({.shape = label.shape, .dtype = label.dtype});
    table.AddNote(absl::StrCat(layout, layout.empty() ? "" : ", ", MainCategory(group)));
  }
  if (groups.other_groups != 0) add(groups.others, Counted(groups.other_groups, "other"), "");
  table.Write(out);
}

void AddGroupList(std::string_view key, const BlockGroups& groups, JsonWriter& json) {
  json.Objects(key, groups.largest, [&](const BlockGroup& group) {
    json.Field("name", IfAny(group.key.empty() ? group.name : group.key));
    if (groups.facet == Facet::kPhase) json.Field("named_phase", IfAny(group.named_phase));
    json.Field("bytes", group.bytes);
    json.Field("count", group.count);
    WriteFrame(group.site.frame, json.Key("site"));
    if (groups.facet != Facet::kCategory) WriteCategories(group.categories, json.Key("categories"));
    if (group.label) WriteLabel(*group.label, json.Key("label"));
    if (!group.figures) return;
    json.Field("calls", group.figures->calls);
    json.Field("total_allocated_bytes", group.figures->allocated);
    json.Field("host_seconds", Seconds(group.figures->host_ns));
    json.Field("gpu_seconds", Seconds(group.figures->device_ns));
  });
}

}  // namespace

void WriteGroups(const BlockGroups& groups, TextWriter& out) {
  if (!groups.measured)
    return out.Indented("Not measured: no blocks of a framework's allocator were recorded.");
  if (groups.largest.empty()) return out.Indented("Nothing was allocated.");
  if (groups.largest.size() == 1 && groups.other_groups == 0 && groups.largest[0].name.empty()) {
    return out.Indented(WordsFor(groups.facet).hint);
  }
  groups.facet == Facet::kOperator ? WriteOperators(groups, out) : WriteShares(groups, out);
}

void AddGroups(const BlockGroups& groups, JsonWriter& json) {
  json.Field("by", WordsFor(groups.facet).key);
  json.Field("held_bytes", If(groups.measured, groups.total_bytes));
  AddGroupList("groups", groups, json);
  json.Field("other_bytes", If(groups.measured, groups.others.bytes));
}

void WriteNames(const NamedMemory& names, TextWriter& out) {
  if (names.modules) {
    out.Heading("By module");
    WriteGroups(*names.modules, out);
  }
  if (names.tensors) {
    out.Heading("By name");
    WriteGroups(*names.tensors, out);
  }
}

std::string DescribeNames(const NamedMemory& names) {
  for (const auto* groups : {&names.tensors, &names.modules}) {
    if (!*groups || (*groups)->largest.front().name.empty()) continue;
    const BlockGroup& largest = (*groups)->largest.front();
    const uint64_t total = (*groups)->total_bytes;
    const std::string name = largest.label ? DescribeLabel(*largest.label) : "from " + largest.name;
    if (IsNearlyAll(largest.bytes, total)) return name;
    return absl::StrCat(name, " (", Percent(largest.bytes, total), "), and others");
  }
  return "";
}

void AddNames(const NamedMemory& names, JsonWriter& json) {
  names.modules ? AddGroupList("modules", *names.modules, json) : json.Key("modules").Null();
  names.tensors ? AddGroupList("tensors", *names.tensors, json) : json.Key("tensors").Null();
}

}  // namespace vramshim
