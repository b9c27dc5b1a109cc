#include <algorithm>
#include <bit>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "reader/analysis/text/units.h"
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
  const auto line_of = [&](StackId stack) {
    const CodeFrame frame = scene.sites.SiteOf(stack).frame.value_or(CodeFrame{});
    return std::pair(frame.file, frame.line);
  };
  std::set<std::pair<std::string_view, uint32_t>> run_again = {line_of(scene.failure.stack)};
  for (const Block& block : scene.snapshot.blocks) {
    if (block.origin.position > earlier.mark.position)
      run_again.insert(line_of(block.origin.stack));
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
    if (in_failed_call || run_again.contains(line_of(origin.stack))) {
      blame.Add(origin.stack, block.size);
    }
  }
  const auto leaks = [&](const DeviceLeaks& device) { return device.bytes >= blame.total() / 2; };
  if (blame.total() < scene.shortfall() || blame.total() < scene.usable() / 10 ||
      std::ranges::any_of(scene.situation.leaks.devices, leaks)) {
    return;
  }
  findings.push_back(
      {.kind = "held_by_exception",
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
