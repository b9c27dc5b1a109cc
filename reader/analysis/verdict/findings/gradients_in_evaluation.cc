#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "reader/analysis/program/source_lines.h"
#include "reader/analysis/text/units.h"
#include "reader/analysis/text/words.h"
#include "reader/analysis/verdict/limits.h"
#include "reader/analysis/verdict/scene.h"

namespace vramshim {

// A model's result may be two tensors. More than that are what its graph has saved.
constexpr uint64_t kMinSavedBlocks = 3;

// A model is called with gradients on and keeps its activations, and no backward pass ever frees
// one of them, although the job does train elsewhere.
void FindGradientsInEvaluation(const Case& facts, std::vector<Finding>& findings) {
  const Tallies& tallies = facts.evidence.tallies();
  if (tallies.last_backward() == 0) return;
  // An attempt at the first step that failed had no backward pass either.
  if (!facts.process.ooms.empty() && facts.process.ooms.front().failure.mark.step == 0) return;
  std::set<LineKey> trained;
  for (const Tally& tally : tallies.all()) {
    if (tally.freed_in_backward) trained.insert(facts.sites.LineOf(tally.statement.stack));
  }
  for (const auto& [statement, call] : tallies.ForwardCalls()) {
    const auto device =
        std::ranges::find(facts.process.devices, call.device,
                          [](const DeviceSummary& each) { return each.identity.index; });
    if (trained.contains(facts.sites.LineOf(statement)) || call.kept_blocks < kMinSavedBlocks ||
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

// No backward pass has run, as in a first step of training too. So it takes the program's own words
// to tell: its files never speak of training, or the call is in a function named for evaluating.
void FindGradientsInInference(const Scene& scene, std::vector<Finding>& findings) {
  const Code failed = scene.program.CodeOf(scene.failure.stack);
  if (scene.evidence.tallies().last_backward() != 0 || failed.Has(kInTrainer) ||
      failed.Has(kInLightning) || failed.Has(kInDeepSpeed)) {
    return;
  }
  Blame saved;
  for (const Block& block : scene.snapshot.blocks) {
    const Statement statement = scene.program.CodeOf(block.origin.stack).statement;
    if (statement.activity == Activity::kForward &&
        (block.origin.flags & format::kGradEnabled) != 0) {
      saved.Add(statement.stack, block.size);
    }
  }
  const Holder call = saved.Largest(scene.sites);
  if (call.count < kMinSavedBlocks || saved.total() < limits::kWorthMending.Of(scene.usable()))
    return;
  bool evaluates = MentionsAnywhere(scene.sites, call.stack, scene.info(),
                                    {"backward", "autograd", "optim", ".fit(", ".train("}) == false;
  bool on_thread = false;
  for (const CodeFrame& frame : scene.sites.Frames(call.stack)) {
    on_thread |= frame.file.ends_with("/threading.py");
    evaluates |=
        scene.sites.KindOf(frame) <= CodeKind::kPerhapsUser &&
        StartsWithAny(frame.function, {"evaluate", "validate", "predict", "infer", "run_eval"});
  }
  if (!evaluates) return;
  findings.push_back(
      {.kind = FindingKind::kGradientsInEvaluation,
       .severity = Severity::kWarning,
       .bytes = saved.total(),
       .site = call.site,
       .text = absl::StrCat("With gradients on, this call saved ", FormatSize(saved.total()),
                            " of activations, and no backward pass uses them."),
       .evidence = {{"saved_blocks", call.count}},
       .advice = absl::StrCat(
           "Run it under torch.no_grad(), which model.eval() does not imply.",
           on_thread ? " That is per thread, so enter it in the thread that calls the model." : ""),
       .headline = "with gradients on in inference",
       .is_mistake = true});
}

}  // namespace vramshim
