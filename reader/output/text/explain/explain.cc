#include "reader/output/text/explain/explain.h"

#include "reader/output/reports/review.h"

namespace vramshim {

void WriteExplanation(const ExplainReport& report, TextWriter& out) {
  WriteVerdictSection(report, out);
  WriteOomSection(report, out);
  WritePeakSection(report, out);
  WriteNeverFreedSection(report, out);
  WriteHostSection(report, out);
  WriteProcessesSection(report, out);
  WriteWatchdogSection(report, out);
  WriteReview(report.explanation, out);
  WriteRecordSection(report, out);
  WriteNextSection(report, out);
}

}  // namespace vramshim
