#include "reader/cli/help.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace vramshim {
namespace {

constexpr size_t kVerbMargin = 13;
constexpr size_t kOptionMargin = 23;

}  // namespace

void WriteOverview(TextWriter& out) {
  out.Paragraph("Usage: vramshim-report [VERB] [PATH...] [--json] [-o FILE]", Style::kBold);
  out.Gap();
  out.Paragraph(absl::StrCat(
      "Reads what vramshim recorded. PATH is a folder of recordings, one job's or one process's "
      "folder, or a file. It defaults to VRAMSHIM_DIR, or else vramshim-out. The verb defaults to ",
      Verbs().front().name, "."));
  out.Gap();
  for (const Verb& verb : Verbs()) {
    out.Labelled(absl::StrCat("  ", verb.name), verb.summary, Style::kPlain, kVerbMargin);
  }
  out.Gap();
  out.Paragraph("For a verb's options: vramshim-report VERB --help");
}

void WriteHelp(const Verb& verb, const std::vector<Option>& options, TextWriter& out) {
  out.Paragraph(absl::StrCat("Usage: vramshim-report ", verb.name, " [OPTIONS] ", verb.operands),
                Style::kBold);
  out.Gap();
  out.Paragraph(absl::StrCat(verb.summary, "."));
  out.Gap();
  for (const Option& option : options) {
    std::string usage = "  ";
    if (option.letter != 0) usage += {'-', option.letter, ',', ' '};
    absl::StrAppend(&usage, option.name, " ", option.value);
    if (usage.size() >= kOptionMargin) out.Paragraph(std::exchange(usage, ""), Style::kBold);
    out.Labelled(usage, option.help, Style::kPlain, kOptionMargin);
  }
  if (verb.details.empty()) return;
  out.Gap();
  for (const std::string_view line : absl::StrSplit(verb.details, '\n')) out.Paragraph(line);
}

}  // namespace vramshim
