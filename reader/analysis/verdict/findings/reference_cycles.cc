#include "absl/strings/str_cat.h"
#include "reader/analysis/text/units.h"
#include "reader/analysis/verdict/limits.h"
#include "reader/analysis/verdict/scene.h"

namespace vramshim {

void FindReferenceCycles(const Case& facts, std::vector<Finding>& findings) {
  for (const DeviceSummary& device : facts.process.devices) {
    const Gauges& gauges = facts.GaugesOf(device.identity.index);
    if (gauges.most_collected <= limits::kWorthMending.Of(device.peak_allocated)) continue;
    Blame blame;
    for (const Tally& tally : facts.evidence.tallies().all()) {
      if (tally.device == device.identity.index && tally.collected != 0) {
        blame.Add(tally.stack, tally.collected);
      }
    }
    findings.push_back(
        {.kind = FindingKind::kReferenceCycle,
         .severity = gauges.most_collected >= limits::kGarbage.Of(SizeOf(device))
                         ? Severity::kWarning
                         : Severity::kInfo,
         .device = device.identity.index,
         .bytes = gauges.most_collected,
         .site = blame.Largest(facts.sites).site,
         .text = absl::StrCat("Dead tensors pile up until Python's cycle collector runs. In ",
                              Counted(gauges.collections, "run"), " it freed up to ",
                              FormatSize(gauges.most_collected), " at once."),
         .evidence = {{"collections", gauges.collections}, {"collected_bytes", blame.total()}},
         .advice = "Break the cycle that holds them, with weakref or del, or call gc.collect() in "
                   "each step. A lack of GPU memory does not start the collector."});
  }
}

}  // namespace vramshim
