#include "reader/cli/verb.h"

#include <algorithm>

namespace vramshim {

#define VERB(function) Verb function();
#include "reader/cli/verbs.def"
#undef VERB

const std::vector<Verb>& Verbs() {
  static const std::vector<Verb> verbs = {
#define VERB(function) function(),
#include "reader/cli/verbs.def"
#undef VERB
  };
  return verbs;
}

const Verb* FindVerb(std::string_view name) {
  const auto verb = std::ranges::find(Verbs(), name, &Verb::name);
  return verb == Verbs().end() ? nullptr : &*verb;
}

std::string ReportFormat(const Arguments& arguments) {
  const bool is_json = arguments.Has("--json") ||
                       FormatOfName(arguments.Text("--output").value_or("")) == kJsonFormat;
  return std::string(is_json ? kJsonFormat : kTextFormat);
}

std::vector<Option> ReadingOptions(std::vector<Option> own) {
  own.insert(
      own.end(),
      {{"--job", Takes::kText, "ID", "This job, and not the newest"},
       {"--rank", Takes::kText, "RANKS", "Only these ranks, such as 3 or 0,2-5"},
       {"--attempt", Takes::kText, "N",
        "Only this attempt, from 1, or that of this process's folder"},
       {"--pid", Takes::kNumber, "PID", "Only this process"},
       {"--device", Takes::kNumber, "N", "Only this GPU, as its process numbers it"},
       {"--user-code", Takes::kText, "PATH",
        "Blame only files with this in their path; a glob too"},
       {"--columns", Takes::kText, "NAMES", "Those of an nvidia-smi log without a header"},
       {"--symbols", Takes::kText, "DIR", "Also look here for binaries and debug files"},
       {"--threads", Takes::kNumber, "N", "Read with this many threads (default: up to 4)", 'j'}});
  return own;
}

}  // namespace vramshim
