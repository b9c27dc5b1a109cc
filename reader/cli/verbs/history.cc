#include "reader/output/reports/history.h"

#include <deque>
#include <ostream>

#include "reader/cli/selection/filters.h"
#include "reader/cli/verb.h"

namespace vramshim {
namespace {

absl::Status RunHistory(Invocation& call) {
  ABSL_ASSIGN_OR_RETURN(Source * source, call.SelectProcess());
  ABSL_ASSIGN_OR_RETURN(const HistoryFilter filter, MakeHistoryFilter(call, *source));
  const size_t limit = call.Limit(0);
  const size_t last = call.arguments().Number("--last").value_or(0);
  const std::ostream& out = call.out();

  const HistoryFeed feed = [&](const EmitEntry& emit) -> absl::StatusOr<Coverage> {
    std::deque<HistoryEntry> latest;
    size_t count = 0;
    const auto take = [&](const HistoryEntry& entry) {
      last == 0 ? emit(entry) : latest.push_back(entry);
      if (latest.size() > last) latest.pop_front();
      return ++count < limit && out.good();
    };
    ABSL_ASSIGN_OR_RETURN(const std::unique_ptr<Model> model,
                          ReadHistory(call.Read(*source), filter, call.sites(), take));
    for (const HistoryEntry& entry : latest) emit(entry);
    return AssessCoverage(*source, model.get());
  };
  const HistoryReport report{source->info(), call.sites(), feed, call.arguments().Has("--stacks")};
  return call.wants_json() ? WriteHistory(report, call.json()) : WriteHistory(report, call.text());
}

}  // namespace

Verb HistoryVerb() {
  return {"history", "The events, one by one",
          ReadingOptions(HistoryFilterOptions({
              kLimitOption,
              {"--last", Takes::kNumber, "N", "Only the last N that pass"},
              {"--stacks", Takes::kNothing, "", "With each event's whole stack"},
          })),
          RunHistory};
}

}  // namespace vramshim
