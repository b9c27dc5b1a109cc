// The text of `explain`: the answer first, then the figures behind it. A file for each section.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "reader/analysis/verdict/explain.h"
#include "reader/output/text/writer.h"

namespace vramshim {

struct ExplainReport {
  const Explanation& explanation;
  Sites& sites;
  // The words of a command that runs a verb on one process.
  std::function<std::vector<std::string>(std::string_view verb, const ProcessInfo&)> command_for;

  // The process that the verdict is about.
  const ProcessSummary& subject() const {
    return explanation.processes[explanation.verdict.process];
  }
};

void WriteExplanation(const ExplainReport& report, TextWriter& out);

// The sections, in order. One that has nothing to say writes nothing.
void WriteVerdictSection(const ExplainReport& report, TextWriter& out);
void WriteOomSection(const ExplainReport& report, TextWriter& out);
void WritePeakSection(const ExplainReport& report, TextWriter& out);
void WriteNeverFreedSection(const ExplainReport& report, TextWriter& out);
void WriteHostSection(const ExplainReport& report, TextWriter& out);
void WriteProcessesSection(const ExplainReport& report, TextWriter& out);
void WriteWatchdogSection(const ExplainReport& report, TextWriter& out);
void WriteRecordSection(const ExplainReport& report, TextWriter& out);
void WriteNextSection(const ExplainReport& report, TextWriter& out);

}  // namespace vramshim
