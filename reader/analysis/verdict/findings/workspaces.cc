#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "reader/analysis/text/units.h"
#include "reader/analysis/verdict/limits.h"
#include "reader/analysis/verdict/scene.h"

namespace vramshim {

// PyTorch gives cuBLAS a workspace for each stream and thread, and keeps it for good.
void FindWorkspaces(const Case& facts, std::vector<Finding>& findings) {
  constexpr uint64_t kDefaultSizes[] = {8'519'680, 32 << 20};
  constexpr size_t kMinStreams = 4;
  for (const DeviceSummary& summary : facts.process.devices) {
    if (summary.basis != Basis::kBlocks) continue;
    const Device& device = *facts.model.FindDevice(summary.identity.index);
    Blame blame;
    std::set<uint64_t> streams;
    // They outlast the program's own tensors.
    for (const Block& block : device.Snapshot(facts.model.now()).blocks) {
      if (std::ranges::count(kDefaultSizes, block.requested) != 0 &&
          streams.insert(block.stream).second) {
        blame.Add(block.origin.stack, block.size);
      }
    }
    if (streams.size() < kMinStreams) continue;
    findings.push_back(
        {.kind = FindingKind::kCublasWorkspaces,
         .severity = blame.total() >= limits::kWorthMending.Of(SizeOf(summary)) ? Severity::kWarning
                                                                                : Severity::kInfo,
         .device = device.index(),
         .bytes = blame.total(),
         .site = blame.Largest(facts.sites).site,
         .text =
             absl::StrCat(Counted(streams.size(), "stream"),
                          " each keep a block of the size of "
                          "a cuBLAS workspace, ",
                          FormatSize(blame.total()), " in all. empty_cache() does not free them."),
         .evidence = {{"streams", streams.size()}},
         .advice = "Reuse a few streams, or shrink the workspaces with CUBLAS_WORKSPACE_CONFIG."});
  }
}

}  // namespace vramshim
