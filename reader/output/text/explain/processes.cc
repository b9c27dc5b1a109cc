#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "reader/analysis/ranks/narrative.h"
#include "reader/analysis/text/units.h"
#include "reader/output/reports/ranks.h"
#include "reader/output/text/explain/explain.h"

namespace vramshim {

void WriteProcessesSection(const ExplainReport& report, TextWriter& out) {
  constexpr size_t kRows = 8;
  const RankComparison& job = report.explanation.comparison;
  const Attempt& attempt = job.focused();
  out.Gap();
  if (attempt.rows.size() > 1) {
    std::vector<std::string> sentences = {
        DescribeOutcome(job, attempt), DescribeAftermath(job, attempt), DescribeOrder(job, attempt),
        DescribeStragglers(job, attempt)};
    std::erase(sentences, "");
    out.Labelled("Ranks", absl::StrJoin(sentences, " "));
  }
  if (job.attempt_count > 1) out.Labelled("Restart", DescribeAttempts(job));
  if (attempt.rows.size() == 1) return;
  if (const size_t count = report.explanation.processes.size(); count < job.rows.size()) {
    out.Labelled("",
                 absl::StrCat("All ", FormatCount(job.rows.size()), " were compared, and ", count,
                              " examined in full. --rank examines another."),
                 Style::kDim);
  }
  out.Gap();
  WriteRankTable(job, kRows, out);
}

}  // namespace vramshim
