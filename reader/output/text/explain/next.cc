#include "absl/strings/str_cat.h"
#include "reader/analysis/process/source_limits.h"
#include "reader/output/text/explain/explain.h"

namespace vramshim {

void WriteNextSection(const ExplainReport& report, TextWriter& out) {
  const ProcessSummary& process = report.subject();
  if (process.devices.empty()) return;
  if (IsPolled(*process.info)) {
    out.Labelled("Next", "To see who holds the memory, run the job under vramshim-run.");
    return;
  }
  if (report.explanation.verdict.cause == "leak") {
    out.Command("Next", report.command_for("leaks", *process.info));
    return;
  }
  std::string_view verb = "top";
  std::string moment = "peak";
  if (const std::optional<size_t> index = report.explanation.verdict.oom) {
    const OomSummary& oom = process.ooms[*index];
    moment = absl::StrCat("oom:", oom.number);
    if (report.explanation.verdict.cause == "fragmentation") verb = "segments";
  }
  std::vector<std::string> words = report.command_for(verb, *process.info);
  words.insert(words.end(), {"--at", moment});
  if (verb == "top") words.insert(words.end(), {"--by", "stack"});
  out.Command("Next", words);
}

}  // namespace vramshim
