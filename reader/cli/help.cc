// The output of --help.
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "reader/cli/verb.h"
#include "reader/output/json/common.h"

namespace vramshim {
namespace {

constexpr size_t kVerbMargin = 13;
constexpr size_t kOptionMargin = 23;
constexpr std::string_view kProgramUsage = "vramshim-report [VERB] [PATH...] [--json] [-o FILE]";

std::string ProgramDescription() {
  return absl::StrCat(
      "Reads what vramshim recorded. PATH is a folder of recordings, one job's or one process's "
      "folder, or a file. It defaults to VRAMSHIM_DIR, or else vramshim-out. The verb defaults to ",
      Verbs().front().name, ".");
}

void WriteProgramHelp(TextWriter& out) {
  out.Paragraph(absl::StrCat("Usage: ", kProgramUsage), Style::kBold);
  out.Gap();
  out.Paragraph(ProgramDescription());
  out.Gap();
  for (const Verb& verb : Verbs()) {
    out.Labelled(absl::StrCat("  ", verb.name), verb.summary, Style::kPlain, kVerbMargin);
  }
  out.Gap();
  out.Paragraph("For a verb's options: vramshim-report VERB --help");
  out.Paragraph("For the version: vramshim-report --version");
}

void WriteVerbHelp(const Verb& verb, TextWriter& out) {
  out.Paragraph(absl::StrCat("Usage: vramshim-report ", verb.name, " [OPTIONS] ", verb.operands),
                Style::kBold);
  out.Gap();
  out.Paragraph(absl::StrCat(verb.summary, "."));
  out.Gap();
  for (const Option& option : AllOptions(verb)) {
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

void WriteVerbFields(const Verb& verb, JsonWriter& json) {
  json.Field("name", verb.name);
  json.Field("summary", verb.summary);
  json.Field("operands", IfAny(verb.operands));
  json.Field("details", IfAny(verb.details));
  json.Objects("options", AllOptions(verb), [&](const Option& option) {
    json.Field("name", option.name);
    json.Field("letter", IfAny({&option.letter, option.letter == 0 ? 0U : 1U}));
    json.Field("value", IfAny(option.value));
    json.Field("help", option.help);
  });
}

}  // namespace

std::vector<Option> AllOptions(const Verb& verb) {
  std::vector<Option> options = verb.options;
  options.insert(options.end(),
                 {{"--json", Takes::kNothing, "", "Write JSON, if the verb prints a report"},
                  {"--output", Takes::kText, verb.fills_folder ? "FOLDER" : "FILE",
                   verb.fills_folder ? "Write into this folder" : "Write to this file", 'o'},
                  {"--help", Takes::kNothing, "", "Show this", 'h'}});
  return options;
}

void WriteHelp(const Verb* verb, TextWriter& out) {
  verb != nullptr ? WriteVerbHelp(*verb, out) : WriteProgramHelp(out);
}

void WriteHelp(const Verb* verb, JsonWriter& json) {
  WriteDocument(json, [&] {
    if (verb != nullptr) return WriteVerbFields(*verb, json);
    json.Field("usage", kProgramUsage);
    json.Field("description", ProgramDescription());
    json.Objects("verbs", Verbs(), [&](const Verb& each) { WriteVerbFields(each, json); });
  });
}

}  // namespace vramshim
