#include <map>

#include "absl/strings/str_cat.h"
#include "reader/analysis/ranks/narrative.h"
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
  const RankComparison& job = report.explanation.comparison;
  for (const RankRow& row : job.rows) {
    const Digest& process = row.digest;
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
  const std::string missing = DescribeMissing(job.focused());
  if (!missing.empty()) out.Labelled("", missing, Style::kYellow);
}

}  // namespace vramshim
