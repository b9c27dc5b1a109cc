// What `explain` shows: the answer first, then the figures behind it.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "reader/analysis/verdict/explain.h"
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
// The score, and for a healthy run the one thing that is most worth doing.
void WriteReview(const Explanation& explanation, TextWriter& out);
// Adds "advice" and "score" to the object under way.
void AddReview(const Explanation& explanation, JsonWriter& json);

}  // namespace vramshim
