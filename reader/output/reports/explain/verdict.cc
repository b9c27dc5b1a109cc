#include <algorithm>

#include "absl/strings/str_cat.h"
#include "reader/analysis/process/process.h"
#include "reader/analysis/text/units.h"
#include "reader/output/reports/explain/explain.h"
#include "reader/output/text/common.h"

namespace vramshim {
namespace {

constexpr size_t kMaxFindings = 4;

void WriteContext(const ProcessSummary& process, TextWriter& out) {
  if (process.info->ending == Ending::kUnknown && process.info->duration_ns == 0) {
    out.Paragraph(DescribeProcess(*process.info) + ".");
    return;
  }
  out.Paragraph(absl::StrCat(
      DescribeProcess(*process.info), ": ",
      TellsEnding(*process.info) ? DescribeEnding(*process.info) + " after " : "covers ",
      FormatDuration(process.info->duration_ns),
      process.steps.value_or(0) == 0 ? "" : " and " + Counted(*process.steps, "step"), "."));
}

void WriteBlame(std::string_view label, const Site& site, std::string_view text,
                const ProcessInfo& info, TextWriter& out) {
  if (site.frame) WriteSite(label, site, info, out);
  out.Labelled(site.frame ? "" : label, text);
}

// Each kind at each line once, however many ranks have it.
void WriteFindings(const ExplainReport& report, TextWriter& out) {
  const Explanation& explanation = report.explanation;
  const Verdict& verdict = explanation.verdict;
  const auto key = [](std::string_view kind, const Site& site) {
    return absl::StrCat(kind, " ", site.frame ? Place(*site.frame) : "");
  };
  std::vector<std::string> shown = {key(verdict.cause, verdict.site)};
  std::string advised = verdict.advice;
  size_t left_out = 0;
  for (const Finding& finding : explanation.findings) {
    // A mistake that the verdict leads with has been shown in its place.
    if (finding.is_verdict || finding.text == verdict.text ||
        std::ranges::count(shown, key(NameOf(finding.kind), finding.site)) != 0) {
      continue;
    }
    shown.push_back(key(NameOf(finding.kind), finding.site));
    if (shown.size() > kMaxFindings + 1) {
      ++left_out;
      continue;
    }
    const ProcessInfo& info = *explanation.processes[finding.process].info;
    const bool is_note = finding.severity == Severity::kInfo;
    std::string text = finding.text;
    // A finding about the whole job begins with the ranks that it means.
    if (finding.process != verdict.process && !text.starts_with("Rank"))
      text = absl::StrCat("In ", ProcessName(info), ": ", text);
    if (advised.find(finding.advice) == std::string::npos) {
      absl::StrAppend(&text, " ", finding.advice);
      advised += finding.advice;
    }
    const bool is_same_line = !verdict.text.empty() && finding.process == verdict.process &&
                              key("", finding.site) == key("", verdict.site) && shown.size() == 2;
    if (!is_same_line) out.Gap();
    WriteBlame(is_note ? "Note" : (verdict.text.empty() ? "Warning" : "Also"),
               is_same_line ? Site{} : finding.site, text, info, out);
  }
  if (left_out != 0) {
    out.Labelled("", absl::StrCat("--json has ", Counted(left_out, "more finding"), "."),
                 Style::kDim);
  }
}

}  // namespace

void WriteVerdictSection(const ExplainReport& report, TextWriter& out) {
  constexpr Style kStyles[] = {Style::kBold, Style::kYellow, Style::kRed};
  const Verdict& verdict = report.explanation.verdict;
  const ProcessSummary& process = report.subject();
  out.Paragraph(verdict.summary, kStyles[static_cast<size_t>(verdict.severity)]);
  WriteContext(process, out);
  if (!verdict.text.empty()) {
    out.Gap();
    WriteBlame(verdict.cause == "leak" ? "Leak" : (verdict.cause == "unknown" ? "Seen" : "Cause"),
               verdict.site, verdict.text, *process.info, out);
  }
  if (!verdict.command.empty()) out.Command("Try", verdict.command);
  out.LabelledIfAny(verdict.command.empty() ? "Try" : "", verdict.advice, Style::kGreen);
  WriteFindings(report, out);
}

}  // namespace vramshim
