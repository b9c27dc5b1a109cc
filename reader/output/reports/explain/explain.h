// What `explain` shows: the answer first, then the figures behind it.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "reader/analysis/verdict/explain.h"
#include "reader/analysis/verdict/remedies/review.h"
#include "reader/output/json/writer.h"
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

// At most 40 lines.
void WriteFirstScreen(const ExplainReport& report, TextWriter& out);
// The whole report.
void WriteExplanation(const ExplainReport& report, TextWriter& out);
// Users' scripts rely on these names.
void WriteExplanation(const Explanation& explanation, const Sites& sites, JsonWriter& json);

// Nothing unless the allocator's blocks were kept for that moment.
inline std::optional<uint64_t> LargestHoleAt(const OomSummary& oom) {
  if (!oom.has_allocator || !oom.state || !oom.state->holders.measured) return std::nullopt;
  return oom.state->largest_hole;
}

// The sections that have a file of their own. One that has nothing to say writes nothing.
void WriteVerdictSection(const ExplainReport& report, TextWriter& out);
void WriteOomSection(const ExplainReport& report, TextWriter& out);
void WritePeakSection(const ExplainReport& report, TextWriter& out);
void WriteNextSection(const ExplainReport& report, TextWriter& out);
// The score, for a healthy run the one thing that is most worth doing, and the other remedies.
void WriteReview(const Explanation& explanation, TextWriter& out);
// Adds "advice" and "score" to the object under way.
void AddReview(const Explanation& explanation, JsonWriter& json);

// The pieces of those that the first screen has too.
void WriteHeadline(const ExplainReport& report, TextWriter& out);
std::string_view LabelOfCause(const Verdict& verdict);
void WriteHeldBy(const std::optional<Variable>& variable, TextWriter& out);

struct OtherFinding {
  const Finding* finding = nullptr;
  std::string_view label;
  std::string text;  // With its advice, unless that has been given.
};
// Besides the verdict's. Each kind at each line once, however many ranks have it.
std::vector<OtherFinding> ListOtherFindings(const Explanation& explanation);

// How much was asked for, when, and in which phase.
std::string DescribeRequest(const OomSummary& oom, const ProcessSummary& process);
void WriteCap(const Failure& failure, const ProcessInfo& info, TextWriter& out);
void WritePeak(const DeviceSummary& device, const ProcessSummary& process, TextWriter& out);
void WriteAllFreed(const DeviceSummary& device, TextWriter& out);
void WriteHost(const ExplainReport& report, TextWriter& out);
void WriteRanksInWords(const ExplainReport& report, TextWriter& out);
void WriteWatchdog(const ExplainReport& report, TextWriter& out);
// What the recording lacks, in any of the job's processes.
std::vector<std::string> ListCaveats(const ExplainReport& report);

void WriteScore(const Explanation& explanation, TextWriter& out);
void WriteTips(const Explanation& explanation, TextWriter& out);
// The savings that neither the verdict nor a tip has named, the best first.
std::vector<const Advice*> OtherRemedies(const Explanation& explanation);
std::string_view LabelOfOtherRemedies(const Explanation& explanation);
// Its saving and its action, which loses its details if it must to fit the lines.
std::string DescribeBriefly(const Advice& advice, size_t lines);

}  // namespace vramshim
