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
    WriteExplanation({explanation, call.sites(), command_for}, call.text());
  }
  return absl::OkStatus();
}

}  // namespace

Verb ExplainVerb() {
  return {"explain", "What happened, why, where, and what to do", ReadingOptions(), RunExplain};
}

}  // namespace vramshim
