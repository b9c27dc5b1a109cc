#include "reader/output/reports/ranks.h"

#include "reader/cli/selection/comparing.h"
#include "reader/cli/verb.h"

namespace vramshim {
namespace {

constexpr size_t kRanksShown = 16;

absl::Status RunRanks(Invocation& call) {
  ABSL_ASSIGN_OR_RETURN(const Selection selection, call.SelectJob());
  ABSL_ASSIGN_OR_RETURN(const RankComparison comparison, CompareJob(call, selection));
  if (call.wants_json()) {
    WriteRanks(comparison, call.json());
  } else {
    const ProcessInfo& telling = comparison.rows[TellingRows(comparison, 1).front()].info();
    WriteRanks(comparison, call.Limit(kRanksShown), call.CommandFor("explain", telling),
               call.text());
  }
  return absl::OkStatus();
}

}  // namespace

Verb RanksVerb() {
  return {"ranks", "Ranks side by side, and the one that failed first",
          ReadingOptions(
              {kLimitOption.WithHelp("Show at most this many rows; 0 for all. JSON has all.")}),
          RunRanks};
}

}  // namespace vramshim
