#include "reader/input/bundle/origin.h"

#include <algorithm>
#include <climits>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "reader/input/text/json.h"
#include "reader/input/text/values.h"

namespace vramshim::bundle {

absl::StatusOr<InputOrigin> ReadOrigin(const std::string& path) {
  ABSL_ASSIGN_OR_RETURN(const std::string json, text::ReadSmallFile(path));
  text::JsonFields fields = {"columns", "processes"};
  text::JsonFields process = {"job", "rank", "pid"};
  fields.Parse(json);
  InputOrigin origin{.columns = std::string(fields["columns"])};
  for (const std::string& item : text::JsonItems(fields["processes"])) {
    if (!process.Parse(item)) continue;
    origin.processes.push_back({std::string(process["job"]), text::ParseWhole(process["rank"]),
                                text::ParseWhole(process["pid"])});
  }
  if (!origin.processes.empty()) return origin;
  return absl::InvalidArgumentError(
      absl::StrCat(path, " is damaged: it names no process. Copy the bundle again."));
}

void RestoreOrigin(const InputOrigin& origin, ImportedSources& sources) {
  for (auto& source : sources) {
    ProcessInfo& info = source->mutable_info();
    const auto chosen = std::ranges::find_if(origin.processes, [&](const auto& process) {
      return process.pid == info.pid && (!info.rank || process.rank == info.rank) &&
             (info.job.empty() || process.job == info.job);
    });
    if (chosen == origin.processes.end()) {
      source.reset();
      continue;
    }
    info.job = chosen->job;
    if (chosen->rank >= 0 && chosen->rank < INT_MAX) info.rank = chosen->rank;
  }
  std::erase(sources, nullptr);
}

}  // namespace vramshim::bundle
