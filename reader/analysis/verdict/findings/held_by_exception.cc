#include <algorithm>
#include <bit>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "reader/analysis/text/units.h"
#include "reader/analysis/verdict/limits.h"
#include "reader/analysis/verdict/scene.h"

namespace vramshim {

// Blocks of an attempt that failed are still live when the same lines, run again, fail again.
void FindHeldByException(const Scene& scene, std::vector<Finding>& findings) {
  if (scene.oom.number < 2) return;
  const Failure& earlier = scene.model.failures()[scene.oom.number - 2];
  if (earlier.device != scene.failure.device || earlier.mark.step != scene.failure.mark.step)
    return;
  // Where threads share the line, a second failure is another's, and no retry.
  const auto is_shared = [&](const Tally& tally) {
    return tally.stack == scene.failure.stack && std::popcount(tally.lanes) > 1;
  };
  if (earlier.thread != scene.failure.thread ||
      std::ranges::any_of(scene.evidence.tallies().all(), is_shared)) {
    return;
  }
  std::set<LineKey> run_again = {scene.sites.LineOf(scene.failure.stack)};
  for (const Block& block : scene.snapshot.blocks) {
    if (block.origin.position > earlier.mark.position)
      run_again.insert(scene.sites.LineOf(block.origin.stack));
  }
  const Statement attempt = scene.program.CodeOf(earlier.stack).statement;
  Blame blame;
  for (const Block& block : scene.snapshot.blocks) {
    const Origin& origin = block.origin;
    if (origin.position > earlier.mark.position || origin.step != earlier.mark.step ||
        block.waiting()) {
      continue;
    }
    const bool in_failed_call = attempt.activity == Activity::kForward &&
                                scene.program.CodeOf(origin.stack).statement.stack == attempt.stack;
    if (in_failed_call || run_again.contains(scene.sites.LineOf(origin.stack))) {
      blame.Add(origin.stack, block.size);
    }
  }
  const auto leaks = [&](const DeviceLeaks& device) { return device.bytes >= blame.total() / 2; };
  if (blame.total() < scene.shortfall() ||
      blame.total() < limits::kWorthMending.Of(scene.usable()) ||
      std::ranges::any_of(scene.situation.leaks.devices, leaks)) {
    return;
  }
  findings.push_back(
      {.kind = FindingKind::kHeldByException,
       .severity = Severity::kWarning,
       .bytes = blame.total(),
       .site = blame.Largest(scene.sites).site,
       .text =
           absl::StrCat(FormatSize(blame.total()),
                        " from the attempt that failed before was "
                        "still live. An exception keeps the variables of the calls that it left."),
       .evidence = {{"earlier_oom_number", scene.oom.number - 1}},
       .advice = "Retry after the `except` block and not inside it, and do not keep the exception.",
       .headline = "beside what an exception still holds",
       .is_mistake = true});
}

}  // namespace vramshim
