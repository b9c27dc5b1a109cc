#include "reader/output/page/inks.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace vramshim::page {

std::string InkOf(const Band& band) {
  return band.kind == RowKind::kLibrary ? absl::StrCat("library-", band.shade) : band.key;
}
std::string InkOf(Phase phase) { return absl::StrCat("phase-", PhaseKey(phase)); }
std::string InkOfPath(PathId path) { return absl::StrCat("named-", palette::ShadeOfPath(path)); }

std::string InkRules() {
  std::string light, dark;
  const auto add = [&](std::string_view ink, palette::Colour colour) {
    absl::StrAppendFormat(&light, "--%s:#%06x;", ink, colour.light);
    absl::StrAppendFormat(&dark, "--%s:#%06x;", ink, colour.dark);
  };
  const auto add_all = [&](const auto& colours, auto ink_of) {
    for (size_t i = 0; i < colours.size(); ++i) add(ink_of(i), colours[i]);
  };
  add_all(palette::kCategories, [](size_t i) { return CategoryKey(static_cast<Category>(i)); });
  add_all(palette::kRows, [](size_t i) { return NamesOf(static_cast<RowKind>(i)).key; });
  add_all(palette::kLibraries, [](size_t i) { return absl::StrCat("library-", i); });
  add_all(palette::kPhases, [](size_t i) { return InkOf(static_cast<Phase>(i)); });
  add_all(palette::kNamedPhases, [](size_t i) { return InkOfPath(i + 1); });
  add_all(palette::kHeat, [](size_t i) { return absl::StrCat("heat-", i); });
  add("surface", palette::kBackground);
  add("text", palette::kText);
  add("faint", palette::kFaintText);
  add("critical", palette::kFailure);
  add("warning", palette::kWarning);
  return absl::StrCat(":root{", light, "}:root[data-theme=dark]{", dark, "}");
}

}  // namespace vramshim::page
