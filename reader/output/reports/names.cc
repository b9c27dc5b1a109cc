#include "reader/output/reports/names.h"

#include "absl/strings/str_cat.h"
#include "reader/analysis/text/units.h"
#include "reader/output/reports/groups.h"
#include "reader/output/reports/labels.h"

namespace vramshim {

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
    if (largest.bytes >= total - (total / 20)) return name;
    return absl::StrCat(name, " (", Percent(largest.bytes, total), "), and others");
  }
  return "";
}

void AddNames(const NamedMemory& names, JsonWriter& json) {
  names.modules ? AddGroups("modules", *names.modules, json) : json.Key("modules").Null();
  names.tensors ? AddGroups("tensors", *names.tensors, json) : json.Key("tensors").Null();
}

}  // namespace vramshim
