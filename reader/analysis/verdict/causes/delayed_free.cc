#include "absl/strings/str_cat.h"
#include "reader/analysis/text/units.h"
#include "reader/analysis/verdict/limits.h"
#include "reader/analysis/verdict/scene.h"

namespace vramshim {
namespace {

constexpr std::string_view kAdvice =
    "Synchronise now and then. For NCCL, set TORCH_NCCL_AVOID_RECORD_STREAMS=1. In place of "
    "record_stream(), a tensor's own stream can wait_stream() for the other before the tensor is "
    "freed. Dropping it without that wait changes the results.";

}  // namespace

std::optional<Claim> ClaimDelayedFree(const Scene& scene) {
  Blame blame;
  for (const Block& block : scene.snapshot.blocks) {
    if (block.waiting()) blame.Add(block.origin.stack, block.size);
  }
  if (blame.total() == 0 || blame.total() < limits::kBystander.Of(scene.usable())) return {};
  const Site site = blame.Largest(scene.sites).site;
  return Claim{{.kind = FindingKind::kDelayedFree,
                .bytes = blame.total(),
                .site = site,
                .text = absl::StrCat(FormatSize(blame.total()),
                                     " had been freed, but could not be "
                                     "used until another stream had finished with it."),
                .evidence = {{"waiting_bytes", blame.total()}},
                .advice = std::string(kAdvice)},
               absl::StrCat("freed blocks", At(site), " were still waiting for another stream"),
               blame.total() >= limits::kOutOfReach.Of(scene.usable()) ? Standing::kImmediate
                                                                       : Standing::kAbnormal};
}

// PyTorch waits for such blocks before it gives up, so they more often cost time than the job.
void FindDelayedFrees(const Case& facts, std::vector<Finding>& findings) {
  for (const DeviceSummary& device : facts.process.devices) {
    const Gauges& gauges = facts.GaugesOf(device.identity.index);
    if (gauges.highest_waiting <= limits::kWorthMending.Of(SizeOf(device))) continue;
    findings.push_back(
        {.kind = FindingKind::kDelayedFree,
         .severity =
             gauges.refusals != 0 && gauges.highest_waiting > limits::kOutOfReach.Of(SizeOf(device))
                 ? Severity::kWarning
                 : Severity::kInfo,
         .device = device.identity.index,
         .bytes = gauges.highest_waiting,
         .site = facts.sites.SiteOf(gauges.waiting_stack),
         .text = absl::StrCat("Up to ", FormatSize(gauges.highest_waiting),
                              " of freed blocks waited for another stream."),
         .evidence = {{"waiting_bytes", gauges.highest_waiting}},
         .advice = std::string(kAdvice)});
  }
}

}  // namespace vramshim
