#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "reader/analysis/text/units.h"
#include "reader/analysis/verdict/limits.h"
#include "reader/analysis/verdict/scene.h"

namespace vramshim {

// A resumed run has its optimizer's state, and often the checkpoint itself, from the start.
void FindResumedState(const Scene& scene, std::vector<Finding>& findings) {
  Blame loaded;
  bool has_built_model = false;
  for (const Habit& habit : scene.situation.habits) {
    if (habit.statement.activity == Activity::kLoadingWeights) loaded.Add(habit.stack, habit.bytes);
    has_built_model |= habit.statement.activity == Activity::kBuildingModel;
  }
  // With no other model, what was loaded is simply the weights.
  if (!has_built_model || scene.failure.mark.step > 1 || loaded.total() < scene.shortfall() ||
      loaded.total() < limits::kWorthMending.Of(scene.usable())) {
    return;
  }
  const Holder line = loaded.Largest(scene.sites);
  const bool is_state =
      line.site.library && absl::StrContains(line.site.library->file, "torch/optim/");
  findings.push_back(
      {.kind = FindingKind::kResumedState,
       .severity = Severity::kWarning,
       .bytes = loaded.total(),
       .site = line.site,
       .text = absl::StrCat(FormatSize(loaded.total()),
                            " that was loaded from a checkpoint was on "
                            "the GPU beside the model. A fresh run starts without it."),
       .evidence = {{"loaded_bytes", loaded.total()}},
       .advice = is_state ? "This is the optimizer's state, which every later step needs room for."
                          : "Load with map_location='cpu', and delete the checkpoint after "
                            "load_state_dict().",
       .headline = "beside a loaded checkpoint",
       // The optimizer's state would be needed from the second step on in any case.
       .is_mistake = !is_state});
  if (is_state) findings.back().evidence.emplace_back("optimizer_bytes", line.bytes);
}

}  // namespace vramshim
