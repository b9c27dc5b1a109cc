#include "reader/sample/sample.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "reader/analysis/text/units.h"
#include "reader/cli/verb.h"
#include "reader/output/json/common.h"
#include "recorder/recorder.h"

namespace vramshim {
namespace {

absl::Status ReadCount(const Arguments& arguments, std::string_view name,
                       Interval<uint64_t> allowed, uint32_t& count) {
  const uint64_t given = arguments.Number(name).value_or(count);
  if (!allowed.Contains(given)) {
    return Misuse(name, " takes a number from ", allowed.lowest, " to ",
                  FormatCount(allowed.highest), ".");
  }
  count = static_cast<uint32_t>(given);
  return absl::OkStatus();
}

absl::StatusOr<sample::Plan> ReadPlan(const Arguments& arguments) {
  sample::Plan plan;
  if (const auto name = arguments.Text("--scenario")) {
    plan.scenario = static_cast<sample::Scenario>(std::ranges::find(sample::kScenarioNames, *name) -
                                                  sample::kScenarioNames);
  }
  ABSL_RETURN_IF_ERROR(ReadCount(arguments, "--steps", {1, 1'000'000}, plan.steps));
  ABSL_RETURN_IF_ERROR(ReadCount(arguments, "--ranks", {1, 16'384}, plan.ranks));
  plan.seed = arguments.Number("--seed").value_or(plan.seed);
  plan.max_size = arguments.Size("--max-size").value_or(plan.max_size);
  if (plan.max_size < recorder::kMinBudget) {
    return Misuse("--max-size takes at least ", FormatSize(recorder::kMinBudget), ".");
  }
  return plan;
}

absl::Status RunSample(Invocation& call) {
  const Arguments& arguments = call.arguments();
  ABSL_ASSIGN_OR_RETURN(const sample::Plan plan, ReadPlan(arguments));
  const std::string root = arguments.Text("--output").value_or(call.Paths().front());
  if (arguments.paths().size() > (arguments.Has("--output") ? 0U : 1U)) {
    return Misuse("sample writes into one folder. Name only one.");
  }
  ABSL_ASSIGN_OR_RETURN(const sample::Written written, sample::Write(plan, root, [&](double done) {
                          call.progress().Show("Writing", done);
                        }));
  call.progress().Clear();
  if (call.wants_json()) {
    JsonWriter& json = call.json();
    WriteDocument(json, [&] {
      json.Field("job", written.job);
      json.Field("path", written.folder);
      json.Field("ranks", plan.ranks);
      json.Field("steps", written.steps);
      json.Field("failed_rank", written.failed_rank);
    });
    return absl::OkStatus();
  }
  call.text().Paragraph(absl::StrCat("Made up job ", written.job, ": ", Counted(plan.ranks, "rank"),
                                     ", ", Counted(written.steps, "step"), " in ",
                                     FormatDuration(written.duration_ns), "."));
  call.text().Command("Next", {"vramshim-report", written.folder});
  return absl::OkStatus();
}

}  // namespace

Verb SampleVerb() {
  return {.name = "sample",
          .summary = "Write a made-up recording to try things on",
          .options = {{"--scenario", Takes::kChoice, "healthy|leak|fragmentation|killed",
                       "What befalls the job (default: leak)"},
                      {"--steps", Takes::kNumber, "N", "How long it trains (default: 200)"},
                      {"--ranks", Takes::kNumber, "N", "How many processes it has (default: 1)"},
                      {"--seed", Takes::kNumber, "N",
                       "Decides times, addresses and the rank that fails (default: 1)"},
                      {"--max-size", Takes::kSize, "SIZE", "Disk budget of each (default: 256M)"}},
          .run = RunSample,
          .operands = "[FOLDER]",
          .details = "FOLDER defaults to VRAMSHIM_DIR. Jobs that are already there stay.",
          .fills_folder = true};
}

}  // namespace vramshim
