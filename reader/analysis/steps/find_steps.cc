#include "reader/analysis/steps/find_steps.h"

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "reader/analysis/process/process.h"
#include "reader/analysis/program/iterations.h"

namespace vramshim {

absl::StatusOr<FoundSteps> FindSteps(const Reading& reading, std::optional<int> device) {
  const ProcessInfo& info = reading.source.info();
  ABSL_ASSIGN_OR_RETURN(const std::unique_ptr<Source> stepped, WithIterationsAsSteps(reading));
  Phases phases(reading.symbols, info);
  StepTableBuilder builder(phases, info, device);
  const Reading of_steps{stepped ? *stepped : reading.source, reading.symbols, reading.on_progress};
  ABSL_ASSIGN_OR_RETURN(const auto model, Replay(of_steps, phases, builder));
  FoundSteps found{builder.Finish(*model), AssessCoverage(reading.source, model.get())};
  found.table.found_from_pattern = stepped != nullptr;
  if (device && found.table.devices.empty()) {
    return absl::NotFoundError(absl::StrCat(ProcessName(info), " did not use GPU ", *device, "."));
  }
  return found;
}

}  // namespace vramshim
