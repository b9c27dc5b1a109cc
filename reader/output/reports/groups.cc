#include "reader/output/reports/groups.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "reader/analysis/text/units.h"
#include "reader/output/json/common.h"
#include "reader/output/reports/labels.h"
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

// "parameters", or "mostly parameters".
std::string MainCategory(const BlockGroup& group) {
  const auto& bytes = group.categories.bytes;
  const auto most = std::ranges::max_element(bytes);
  if (*most == 0) return "";
  const std::string_view name = CategoryName(static_cast<Category>(most - bytes.begin()));
  if (*most >= group.bytes - (group.bytes / 20)) return std::string(name);
  return absl::StrCat(*most > group.bytes / 2 ? "mostly " : "partly ", name);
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
  std::vector<Column> columns = {{"Held", Align::kRight},
                                 {"Allocated", Align::kRight},
                                 {"Calls", Align::kRight},
                                 {"Host time", Align::kRight}};
  if (has_device_time) columns.push_back({"GPU time", Align::kRight});
  columns.push_back({"Operator"});
  Table table(std::move(columns));
  const auto add = [&](const BlockGroup& group, std::string name) {
    const auto& figures = group.figures;
    std::vector<std::string> cells = {group.bytes == 0 ? "-" : FormatSize(group.bytes),
                                      figures ? FormatSize(figures->allocated) : "",
                                      figures ? FormatCount(figures->calls) : "",
                                      figures ? FormatShortDuration(figures->host_ns) : ""};
    if (has_device_time) {
      cells.push_back(figures && figures->device_ns ? FormatShortDuration(*figures->device_ns)
                                                    : "");
    }
    cells.push_back(std::move(name));
    table.Add(std::move(cells));
  };
  for (const BlockGroup& group : groups.largest) add(group, NameOf(group, groups.facet));
  if (groups.other_groups != 0) add(groups.others, Counted(groups.other_groups, "other"));
  table.Write(out);
  out.Paragraph("Held is at this moment. The other columns are sums over the whole recording.",
                Style::kDim, 2);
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

void WriteLongNames(const BlockGroups& groups, TextWriter& out) {
  const Words& words = WordsFor(groups.facet);
  Table table({{"Size", Align::kRight},
               {"Share", Align::kRight},
               {"Blocks", Align::kRight},
               {std::string(words.title)}});
  const auto add = [&](const BlockGroup& group, std::string name) {
    table.Add({FormatSize(group.bytes), Percent(group.bytes, groups.total_bytes),
               FormatCount(group.count), std::move(name)});
  };
  for (const BlockGroup& group : groups.largest) {
    add(group, group.name.empty() ? std::string(words.nameless) : group.name);
    const Label label = group.label.value_or(Label{});
    const std::string layout = DescribeLabel({.shape = label.shape, .dtype = label.dtype});
    table.AddNote(absl::StrCat(layout, layout.empty() ? "" : ", ", MainCategory(group)));
  }
  if (groups.other_groups != 0) add(groups.others, Counted(groups.other_groups, "other"));
  table.Write(out);
}

void AddGroup(const BlockGroup& group, Facet facet, JsonWriter& json) {
  json.Field("name", IfAny(group.key.empty() ? group.name : group.key));
  if (facet == Facet::kPhase) json.Field("named_phase", IfAny(group.named_phase));
  json.Field("bytes", group.bytes);
  json.Field("count", group.count);
  WriteFrame(group.site.frame, json.Key("site"));
  if (facet != Facet::kCategory) WriteCategories(group.categories, json.Key("categories"));
  if (group.label) WriteLabel(*group.label, json.Key("label"));
  if (!group.figures) return;
  json.Field("calls", group.figures->calls);
  json.Field("total_allocated_bytes", group.figures->allocated);
  json.Field("host_seconds", Seconds(group.figures->host_ns));
  const std::optional<int64_t> device_ns = group.figures->device_ns;
  json.Field("gpu_seconds", device_ns ? std::optional(Seconds(*device_ns)) : std::nullopt);
}

}  // namespace

void WriteGroups(const BlockGroups& groups, TextWriter& out) {
  const Words& words = WordsFor(groups.facet);
  if (!groups.measured || groups.largest.empty()) {
    out.Paragraph(groups.measured
                      ? "Nothing was allocated."
                      : "Not measured: no blocks of a framework's allocator were recorded.",
                  Style::kPlain, 2);
    return;
  }
  if (groups.largest.size() == 1 && groups.other_groups == 0 && groups.largest[0].name.empty()) {
    out.Paragraph(words.hint, Style::kPlain, 2);
    return;
  }
  if (groups.facet == Facet::kOperator) {
    WriteOperators(groups, out);
    return;
  }
  const bool by_category = groups.facet == Facet::kCategory;
  if (NamesNeedTheRow(groups)) {
    WriteLongNames(groups, out);
    return;
  }
  Table table({{"Size", Align::kRight},
               {"Share", Align::kRight},
               {"Blocks", Align::kRight},
               {std::string(words.title)},
               {by_category ? "The most from" : "What"}});
  const auto add = [&](const BlockGroup& group, std::string name, std::string remark) {
    table.Add({FormatSize(group.bytes), Percent(group.bytes, groups.total_bytes),
               FormatCount(group.count), std::move(name), std::move(remark)});
  };
  for (const BlockGroup& group : groups.largest) {
    add(group, NameOf(group, groups.facet),
        by_category ? DescribeSite(group.site) : MainCategory(group));
  }
  if (groups.other_groups != 0) add(groups.others, Counted(groups.other_groups, "other"), "");
  table.Write(out);
}

void AddGroups(std::string_view key, const BlockGroups& groups, JsonWriter& json) {
  json.Objects(key, groups.largest,
               [&](const BlockGroup& group) { AddGroup(group, groups.facet, json); });
}

void WriteGroups(const GroupsReport& report, JsonWriter& json) {
  WriteDocument(json, [&] {
    AddState(report.process, report.state, json, [&](size_t i) {
      const BlockGroups& groups = report.devices[i];
      json.Field("by", WordsFor(groups.facet).key);
      json.Field("held_bytes", If(groups.measured, groups.total_bytes));
      AddGroups("groups", groups, json);
      json.Field("other_bytes", If(groups.measured, groups.others.bytes));
    });
  });
}

void WriteGroups(const GroupsReport& report, TextWriter& out) {
  WriteState(report.process, report.state, out,
             [&](size_t i) { WriteGroups(report.devices[i], out); });
}

}  // namespace vramshim
