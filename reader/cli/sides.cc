#include "reader/cli/sides.h"

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "reader/cli/verb.h"

namespace vramshim {

absl::StatusOr<std::vector<Selection>> SelectJobsAt(Invocation& call, const std::string& path,
                                                    const std::vector<std::string>& words) {
  ABSL_ASSIGN_OR_RETURN(const Arguments arguments, Arguments::Parse(ReadingOptions(), words));
  ABSL_ASSIGN_OR_RETURN(const Catalog* catalog, call.Open({path}));
  for (const Damage& file : catalog->unreadable) {
    call.Notice(absl::StrCat("Left out: ", file.path, " ", file.description));
  }
  return SelectJobs(*catalog, arguments);
}

absl::StatusOr<std::vector<Selection>> SelectBaselineJobs(Invocation& call) {
  std::vector<std::string> words;
  for (const std::string& ranks : call.arguments().All("--rank")) {
    words.insert(words.end(), {"--rank", ranks});
  }
  return SelectJobsAt(call, call.arguments().Text("--baseline").value_or(""), words);
}

absl::StatusOr<DiffSide> ReadFullest(Invocation& call, const Selection& selection,
                                     const Moment& moment, std::optional<int> device) {
  std::vector<Reading> readings;
  readings.reserve(selection.processes.size());
  for (Source* source : selection.processes) {
    readings.push_back(call.Read(*source, readings.size(), selection.processes.size()));
  }
  return FindFullest(readings, moment, device);
}

}  // namespace vramshim
