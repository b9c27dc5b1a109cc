#include <map>

#include "absl/strings/str_cat.h"
#include "reader/analysis/units.h"
#include "reader/output/text/common.h"
#include "reader/output/text/explain/explain.h"

namespace vramshim {

void WriteRecordSection(const ExplainReport& report, TextWriter& out) {
  const ProcessSummary& subject = report.subject();
  out.Gap();
  WriteCoverage(*subject.info, subject.coverage, out);

  // Of the other processes, one example of each kind of caveat that is not already above.
  struct Example {
    std::string text;
    size_t others = 0;
  };
  std::map<std::string, Example> examples;
  for (const ProcessSummary& process : report.explanation.processes) {
    for (const Caveat& caveat : process.coverage.caveats) {
      if (std::ranges::count(subject.coverage.caveats, caveat.text, &Caveat::text) != 0) continue;
      const auto [entry, added] = examples.try_emplace(
          caveat.kind, absl::StrCat("In ", ProcessName(*process.info), ": ", caveat.text));
      if (!added) ++entry->second.others;
    }
  }
  for (const auto& [kind, example] : examples) {
    const std::string more = absl::StrCat(" (", example.others, " more like it.)");
    out.Labelled("", example.text + (example.others == 0 ? "" : more), Style::kYellow);
  }
  if (const std::vector<int>& missing = report.explanation.ranks.missing; !missing.empty()) {
    out.Labelled("",
                 absl::StrCat("No recording of rank", missing.size() == 1 ? " " : "s ",
                              FormatRanges(missing), " was read."),
                 Style::kYellow);
  }
}

}  // namespace vramshim
