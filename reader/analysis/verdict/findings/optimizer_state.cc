#include <algorithm>

#include "absl/strings/str_cat.h"
#include "reader/analysis/text/units.h"
#include "reader/analysis/verdict/limits.h"
#include "reader/analysis/verdict/scene.h"

namespace vramshim {

// State is made in the first step, so a job can pass its first forward and backward and still
// not fit.
void FindOptimizerState(const Scene& scene, std::vector<Finding>& findings) {
  if (scene.failure.mark.step > 1) return;
  Blame blame;
  for (const Habit& habit : scene.situation.habits) {
    if (habit.statement.activity == Activity::kOptimizer) blame.Add(habit.stack, habit.bytes);
  }
  if (blame.total() < scene.shortfall() || blame.total() < limits::kWorthMending.Of(scene.usable()))
    return;
  const bool has_temporaries = std::ranges::any_of(scene.situation.habits, [&](const Habit& habit) {
    return scene.program.CodeOf(habit.stack).Has(kUsesForeach);
  });
  findings.push_back(
      {.kind = FindingKind::kOptimizerState,
       .severity = Severity::kWarning,
       .bytes = blame.total(),
       .site = blame.Largest(scene.sites).site,
       .text = absl::StrCat("The first forward and backward passes fitted. Then the optimizer's "
                            "first step asked for at least ",
                            FormatSize(blame.total()), " for its state and temporaries."),
       .evidence = {{"optimizer_bytes", blame.total()}},
       .advice = absl::StrCat(
           has_temporaries
               ? "Pass the optimizer fused=True or foreach=False, for fewer temporaries. "
               : "",
           "An 8-bit optimizer has less state, but changes the results.")});
}

}  // namespace vramshim
