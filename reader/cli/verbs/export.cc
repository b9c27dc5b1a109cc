#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "reader/cli/verb.h"

namespace vramshim {

#define FORMAT(function) ExportFormat function();
#include "reader/cli/exports.def"
#undef FORMAT

namespace {

std::vector<ExportFormat> Formats() {
  return {
#define FORMAT(function) function(),
#include "reader/cli/exports.def"
#undef FORMAT
  };
}

bool Includes(const std::vector<Option>& options, const Option& option) {
  return std::ranges::count(options, option.name, &Option::name) != 0;
}

// Empty unless --format, or else the name after -o, gives one of ours.
std::string FormatToExport(const Arguments& arguments) {
  const std::string name =
      arguments.Text("--format")
          .value_or(std::string(FormatOfName(arguments.Text("--output").value_or(""))));
  return std::ranges::count(Formats(), name, &ExportFormat::name) != 0 ? name : "";
}

absl::Status RunExport(Invocation& call) {
  if (call.wants_json()) {
    return Misuse("--format chooses what export writes. For JSON, use -f jsonl.");
  }
  const std::vector<ExportFormat> formats = Formats();
  const std::string name =
      call.arguments().Text("--format").value_or(FormatToExport(call.arguments()));
  const auto format = std::ranges::find(formats, name, &ExportFormat::name);
  if (format == formats.end()) {
    std::vector<std::string_view> names;
    for (const ExportFormat& each : formats) names.push_back(each.name);
    return Misuse("export needs --format with one of: ", absl::StrJoin(names, ", "), ".",
                  Suggest(name, names));
  }
  for (const ExportFormat& other : formats) {
    for (const Option& option : other.options) {
      if (!call.arguments().Has(option.name) || Includes(format->options, option)) continue;
      return Misuse(
          option.name, " does not apply to --format ", name, ", which takes ",
          absl::StrJoin(format->options, ", ",
                        [](std::string* out, const Option& own) { out->append(own.name); }),
          ".");
    }
  }
  if (format->binary && call.writes_to_terminal()) {
    return Misuse(name, " is not text. Name a file with -o.");
  }
  return format->run(call);
}

}  // namespace

Verb ExportVerb() {
  std::vector<Option> options = {{"--format", Takes::kText, "FORMAT",
                                  "One of those below (default: as the name after -o ends)", 'f'}};
  std::string details = "Formats:";
  for (const ExportFormat& format : Formats()) {
    absl::StrAppendFormat(&details, "\n  %-16s %s", format.name, format.summary);
    for (const Option& option : format.options) {
      if (!Includes(options, option)) options.push_back(option);
    }
  }
  return {.name = "export",
          .summary = "Write a recording in another tool's format",
          .options = ReadingOptions(options),
          .run = RunExport,
          .details = details,
          .format = FormatToExport};
}

}  // namespace vramshim
