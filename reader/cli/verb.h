// What a verb or an export format declares. Each is a file in verbs/ or exports/, and a line in
// verbs.def or exports.def that names its function.
#pragma once

#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "reader/cli/destination/file_names.h"
#include "reader/cli/invocation.h"

namespace vramshim {

// What most verbs write: JSON if --json or the name after -o asks for it, and otherwise text.
std::string ReportFormat(const Arguments& arguments);

struct Verb {
  std::string_view name;
  std::string_view summary;  // At most 66 columns.
  // Besides --json, --output and --help, which every verb has.
  std::vector<Option> options;
  // An error's message is shown to the user as it is, and the exit status is then 1.
  absl::Status (*run)(Invocation& call) = nullptr;
  std::string_view operands = "[PATH...]";
  std::string details;  // Lines for the end of its help.
  // What it would write, as in file_names.h. If that is empty, no file is opened for it.
  std::string (*format)(const Arguments& arguments) = ReportFormat;
  // Its --output is a log, which it adds to as it goes.
  bool streams = false;
  // Its --output names a folder that it fills itself, and its report goes to standard output.
  bool fills_folder = false;
};

struct ExportFormat {
  std::string_view name;
  std::string_view summary;     // At most 60 columns.
  std::vector<Option> options;  // Besides those of ReadingOptions. Formats may share one.
  absl::Status (*run)(Invocation& call) = nullptr;
  bool binary = false;  // Never written to a terminal.
};

// Those that Invocation itself acts on: --job, --rank, --pid, --device, --user-code and --symbols,
// and then the verb's own.
std::vector<Option> ReadingOptions(std::vector<Option> own = {});

// Read it with Invocation::At.
inline constexpr Option kAtOption = {"--at", Takes::kText, "MOMENT", kMomentForms};
inline constexpr Option kLimitOption = {"--limit", Takes::kNumber, "N",
                                        "Show at most this many; 0 for all", 'n'};

const std::vector<Verb>& Verbs();
const Verb* FindVerb(std::string_view name);  // Null if there is none.

// The verb's own, and those that every verb has.
std::vector<Option> AllOptions(const Verb& verb);

// About one verb or, if that is null, about the program. Manual pages and completions are made
// from the JSON.
void WriteHelp(const Verb* verb, TextWriter& out);
void WriteHelp(const Verb* verb, JsonWriter& json);

}  // namespace vramshim
