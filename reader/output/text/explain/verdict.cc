#include "absl/strings/str_cat.h"
#include "reader/analysis/units.h"
#include "reader/output/text/common.h"
#include "reader/output/text/explain/explain.h"

namespace vramshim {

void WriteVerdictSection(const ExplainReport& report, TextWriter& out) {
  constexpr Style kStyles[] = {Style::kBold, Style::kYellow, Style::kRed};
  const Verdict& verdict = report.explanation.verdict;
  const ProcessSummary& process = report.subject();
  out.Paragraph(verdict.summary, kStyles[static_cast<size_t>(verdict.severity)]);
  if (process.info->ending == Ending::kUnknown && process.info->duration_ns == 0) {
    out.Paragraph(DescribeProcess(*process.info) + ".");
    return;
  }
  out.Paragraph(absl::StrCat(
      DescribeProcess(*process.info), ": ", DescribeEnding(*process.info), " after ",
      FormatDuration(process.info->duration_ns),
      process.steps.value_or(0) == 0 ? "" : " and " + Counted(*process.steps, "step"), "."));
}

}  // namespace vramshim
