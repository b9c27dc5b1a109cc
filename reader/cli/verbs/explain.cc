#include "reader/output/reports/explain/explain.h"
#include "reader/cli/verb.h"

namespace vramshim {
namespace {

absl::Status RunExplain(Invocation& call) {
  ABSL_ASSIGN_OR_RETURN(const Selection selection, call.SelectJob());
  ABSL_ASSIGN_OR_RETURN(const Explanation explanation, call.ExplainJob(selection));
  if (call.wants_json()) {
    WriteExplanation(explanation, call.sites(), call.json());
  } else {
    const auto command_for = std::bind_front(&Invocation::CommandFor, &call);
    const ExplainReport report{explanation, call.sites(), command_for};
    call.arguments().Has("--full") ? WriteExplanation(report, call.text())
                                   : WriteFirstScreen(report, call.text());
  }
  return absl::OkStatus();
}

}  // namespace

Verb ExplainVerb() {
  return {"explain", "What happened, why, where, and what to do",
          ReadingOptions(
              {{"--full", Takes::kNothing, "", "The whole report, and not only one screen"}}),
          RunExplain};
}

}  // namespace vramshim
