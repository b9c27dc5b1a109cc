#include "reader/output/exports/stormlog.h"

#include <algorithm>
#include <set>

#include "reader/cli/verb.h"

namespace vramshim {
namespace {

absl::Status ExportStormlog(Invocation& call) {
  ABSL_ASSIGN_OR_RETURN(const Selection selection, call.SelectJob());
  int world_size = 1;
  for (const ProcessInfo* info : selection.Members()) {
    const int last_rank = std::min(info->rank.value_or(0), INT32_MAX - 1);
    world_size = std::max({world_size, info->world_size.value_or(1), last_rank + 1});
  }
  std::vector<std::pair<const ProcessInfo*, PolledRun>> runs;
  absl::Status no_figures;
  size_t index = 0;
  for (Source* source : selection.processes) {
    absl::StatusOr<PolledRun> run =
        PollForStormlog(call.Read(*source, index++, selection.processes.size()), call.device());
    if (run.ok()) {
      runs.emplace_back(&source->info(), *std::move(run));
    } else if (absl::IsNotFound(run.status())) {
      no_figures = run.status();
    } else {
      return run.status();
    }
  }
  if (runs.empty()) return no_figures;
  call.json().Array([&] {
    for (const auto& [info, run] : runs) {
      WriteStormlogEvents(run, *info, world_size, call.symbols(), call.json());
    }
  });
  std::set<std::string_view> said;
  for (const auto& [info, run] : runs) {
    for (const Caveat& caveat : run.coverage.caveats) {
      if (said.insert(caveat.text).second) call.Notice(caveat.text);
    }
  }
  return absl::OkStatus();
}

}  // namespace

ExportFormat StormlogFormat() {
  return {.name = "stormlog",
          .summary = "Telemetry of all ranks, for gpumemprof analyze",
          .run = ExportStormlog};
}

}  // namespace vramshim
