#include "reader/output/whatif.h"

#include "reader/cli/verb.h"
#include "recorder/size.h"

namespace vramshim {
namespace {

absl::Status Run(Invocation& call) {
  WhatIfQuestion question{.confs = call.arguments().All("--conf"), .device = call.device()};
  for (const std::string& size : call.arguments().All("--device-size")) {
    question.device_sizes.push_back(ParseSize(size).value_or(0));
  }
  ABSL_ASSIGN_OR_RETURN(Source * source, call.SelectProcess());
  ABSL_ASSIGN_OR_RETURN(const WhatIf answer, AskWhatIf(call.Read(*source), question));
  call.wants_json() ? WriteWhatIf(answer, call.json()) : WriteWhatIf(answer, call.text());
  return absl::OkStatus();
}

}  // namespace

Verb WhatIfVerb() {
  return {.name = "whatif",
          .summary = "Would another allocator setting, or another GPU, have fitted",
          .options = ReadingOptions({
              {"--conf", Takes::kText, "SETTINGS",
               "Try this whole value of PYTORCH_CUDA_ALLOC_CONF; may be repeated"},
              {"--device-size", Takes::kSize, "SIZE", "Try a GPU of this size; may be repeated"},
          }),
          .run = Run,
          .details = "With neither option, the usual settings are tried and ranked."};
}

}  // namespace vramshim
