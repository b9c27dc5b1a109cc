#include <algorithm>

#include "absl/strings/str_cat.h"
#include "reader/analysis/units.h"
#include "reader/output/text/explain/explain.h"
#include "reader/output/text/table.h"

namespace vramshim {

void WriteProcessesSection(const ExplainReport& report, TextWriter& out) {
  constexpr size_t kRows = 8;
  const Explanation& explanation = report.explanation;
  if (explanation.processes.size() == 1) return;
  std::vector<const ProcessSummary*> shown;
  for (const ProcessSummary& process : explanation.processes) shown.push_back(&process);
  std::ranges::stable_sort(shown, {}, [&](const ProcessSummary* process) {
    return std::tuple(process != &report.subject(), process->ooms.empty(),
                      !EndedBadly(*process->info));
  });
  shown.resize(std::min(shown.size(), kRows));
  std::ranges::sort(shown);

  Table table({{"Process"}, {"Peak", Align::kRight}, {"OOMs", Align::kRight}, {"Ending"}});
  for (const ProcessSummary* process : shown) {
    const bool first =
        explanation.first_failure && process == &explanation.processes[*explanation.first_failure];
    table.Add({ProcessName(*process->info), FormatSize(HighestPeak(*process)),
               FormatCount(process->ooms.size() + process->trimmed_ooms),
               absl::StrCat(DescribeEnding(*process->info), first ? "; failed first" : "")});
  }
  const size_t count = explanation.processes.size();
  out.Heading(absl::StrCat(shown.size() == count ? "All " : absl::StrCat(shown.size(), " of "),
                           Counted(count, "process")));
  table.Write(out);
}

}  // namespace vramshim
