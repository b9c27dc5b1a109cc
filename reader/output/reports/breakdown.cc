#include "reader/output/reports/breakdown.h"

#include <algorithm>
#include <span>

#include "absl/strings/str_cat.h"
#include "reader/analysis/text/units.h"
#include "reader/output/json/common.h"
#include "reader/output/text/common.h"
#include "reader/output/text/table.h"

namespace vramshim {
namespace {

constexpr size_t kLongestPlace = 40;
constexpr size_t kLibraryLinesInText = 8;
constexpr size_t kLibraryLinesInJson = 50;

std::span<const LibraryLine> FirstLines(const Inside& inside, size_t limit) {
  return std::span(inside.lines).first(std::min(limit, inside.lines.size()));
}

uint64_t BytesAfter(const Inside& inside, size_t limit) {
  uint64_t bytes = inside.holder.bytes;
  for (const LibraryLine& line : FirstLines(inside, limit)) bytes -= line.holder.bytes;
  return bytes;
}

void WriteNamedParts(const Breakdown& breakdown, TextWriter& out) {
  if (breakdown.parts.empty()) return;
  out.Heading("Of that");
  Table table({Right("Size"), Right("Share"), Right("Blocks"), Left("Is"), Left("The most from")});
  for (const NamedPart& part : breakdown.parts) {
    table.Add({FormatSize(part.bytes()), Percent(part.bytes(), breakdown.total_bytes),
               FormatCount(part.count), std::string(PurposeName(part.purpose)),
               part.site.frame ? Place(*part.site.frame) : "-"});
  }
  table.Write(out);
}

}  // namespace

std::string ShortPlaceOf(const LibraryLine& line) {
  std::optional<CodeFrame> frame = line.holder.site.frame;
  if (!frame) return DescribeSite({});
  frame->function = {};
  const std::string place = DescribeFrame(*frame);
  const size_t first = place.find('/', 1);
  const size_t last = place.rfind('/');
  if (place.size() <= kLongestPlace || first >= last) return place;
  return absl::StrCat(place.substr(0, first), "/...", place.substr(last));
}

void WriteLibraryLines(const Inside& inside, size_t limit, TextWriter& out, size_t indent) {
  Table table({Right(""), Left(""), Left("")});
  for (const LibraryLine& line : FirstLines(inside, limit)) {
    table.Add({FormatSize(line.holder.bytes), ShortPlaceOf(line), line.what});
  }
  if (inside.lines.size() > limit) {
    table.Add({FormatSize(BytesAfter(inside, limit)),
               Counted(inside.lines.size() - limit, "other line")});
  }
  table.Write(out, indent);
}

void WriteModuleTree(const ModuleTree& tree, uint64_t total, TextWriter& out) {
  const std::vector<ModuleNode> nodes = tree.Nodes();
  if (nodes.empty()) return;
  Table table({Right("Size"), Right("Share"), Left("Module, with its children")});
  for (const ModuleNode& node : nodes) {
    table.Add({FormatSize(node.bytes), Percent(node.bytes, total),
               std::string(2 * node.depth, ' ') + node.path});
  }
  out.Gap();
  table.Write(out);
}

void WriteBreakdown(const Breakdown& breakdown, TextWriter& out) {
  WriteNamedParts(breakdown, out);
  for (const Inside& inside : breakdown.insides) {
    out.Heading(absl::StrCat("Inside ", DescribeSite(inside.holder.site), ": ",
                             FormatSize(inside.holder.bytes)));
    WriteLibraryLines(inside, kLibraryLinesInText, out);
    WriteModuleTree(inside.modules, inside.holder.bytes, out);
  }
}

void AddModuleTree(const ModuleTree& tree, JsonWriter& json) {
  json.OneLineObjects("module_tree", tree.Nodes(), [&](const ModuleNode& node) {
    json.Field("path", node.path);
    json.Field("depth", node.depth);
    json.Field("bytes", node.bytes);
    json.Field("count", node.count);
  });
}

void AddInside(const Inside& inside, JsonWriter& json) {
  WriteFrame(inside.holder.site.frame, json.Key("site"));
  json.Field("bytes", inside.holder.bytes);
  json.Objects("lines", FirstLines(inside, kLibraryLinesInJson), [&](const LibraryLine& line) {
    WriteFrame(line.holder.site.frame, json.Key("frame"));
    json.Field("bytes", line.holder.bytes);
    json.Field("count", line.holder.count);
    json.Field("summary", line.what);
  });
  json.Field("other_bytes", BytesAfter(inside, kLibraryLinesInJson));
  AddModuleTree(inside.modules, json);
}

void AddBreakdown(const Breakdown& breakdown, JsonWriter& json) {
  if (!breakdown.measured) {
    json.Key("parts").Null();
    return json.Key("inside").Null();
  }
  json.Objects("parts", breakdown.parts, [&](const NamedPart& part) {
    json.Field("kind", PurposeKey(part.purpose));
    json.Field("name", PurposeName(part.purpose));
    json.Field("bytes", part.bytes());
    json.Field("count", part.count);
    WriteFrame(part.site.frame, json.Key("site"));
    WriteCategories(part.categories, json.Key("categories"));
  });
  json.Objects("inside", breakdown.insides, [&](const Inside& inside) { AddInside(inside, json); });
}

}  // namespace vramshim
