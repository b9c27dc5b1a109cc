#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "reader/analysis/text/units.h"
#include "reader/analysis/verdict/case.h"
#include "reader/analysis/verdict/limits.h"

namespace vramshim {

// A model is called with gradients on and keeps its activations, and no backward pass ever frees
// one of them, although the job does train elsewhere.
void FindGradientsInEvaluation(const Case& facts, std::vector<Finding>& findings) {
  constexpr uint64_t kMinSavedBlocks = 3;
  const Tallies& tallies = facts.evidence.tallies();
  if (tallies.last_backward() == 0) return;
  // An attempt at the first step that failed had no backward pass either.
  if (!facts.process.ooms.empty() && facts.process.ooms.front().failure.mark.step == 0) return;
  std::set<StackId> trained;
  for (const Tally& tally : tallies.all()) {
    if (tally.freed_in_backward) trained.insert(tally.statement.stack);
  }
  for (const auto& [statement, call] : tallies.ForwardCalls()) {
    const auto device =
        std::ranges::find(facts.process.devices, call.device,
                          [](const DeviceSummary& each) { return each.identity.index; });
    if (trained.contains(statement) || call.kept_blocks < kMinSavedBlocks ||
        device == facts.process.devices.end() ||
        call.kept_bytes < limits::kWorthMending.Of(device->peak_allocated)) {
      continue;
    }
    findings.push_back(
        {.kind = FindingKind::kGradientsInEvaluation,
         .severity = call.kept_bytes >= limits::kWorthMending.Of(SizeOf(*device))
                         ? Severity::kWarning
                         : Severity::kInfo,
         .device = call.device,
         .bytes = call.kept_bytes,
         .site = facts.sites.SiteOf(statement),
         .text = absl::StrCat("This call saved ", FormatSize(call.kept_bytes),
                              " of activations for a backward pass that never came."),
         .evidence = {{"saved_blocks", call.kept_blocks}},
         .advice = "If it only evaluates, run it under torch.no_grad().",
         .headline = "with gradients on in evaluation",
         .is_mistake = true});
  }
}

}  // namespace vramshim
