#include "reader/output/reports/leaks.h"

#include "reader/cli/verb.h"

namespace vramshim {
namespace {

constexpr size_t kLeaksShown = 6;

absl::Status RunLeaks(Invocation& call) {
  ABSL_ASSIGN_OR_RETURN(Source * source, call.SelectProcess());
  ABSL_ASSIGN_OR_RETURN(const ProcessSummary process,
                        Summarize(call.Read(*source), call.device(), call.sites()));
  if (call.device() && process.devices.empty()) {
    return absl::NotFoundError("The process did not use that GPU. `info` lists its devices.");
  }
  const size_t limit = call.Limit(kLeaksShown);
  return call.Report([&](auto& out) { WriteLeaks(process, limit, call.sites(), out); });
}

}  // namespace

Verb LeaksVerb() {
  return {"leaks", "What grows, how fast, and when the GPU will be full",
          ReadingOptions({kLimitOption}), RunLeaks};
}

}  // namespace vramshim
