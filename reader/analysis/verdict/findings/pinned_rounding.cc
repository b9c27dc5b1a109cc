#include <bit>

#include "absl/strings/str_cat.h"
#include "reader/analysis/text/units.h"
#include "reader/analysis/verdict/scene.h"

namespace vramshim {

// PyTorch rounds each pinned block up to a power of two, and only the result is recorded.
void FindPinnedRounding(const Case& facts, std::vector<Finding>& findings) {
  constexpr uint64_t kLargeBlock = 64 << 20;
  constexpr uint64_t kWorthSaying = 512 << 20;
  const Device* const host = facts.model.FindDevice(format::kHostDevice);
  if (host == nullptr || host->peak_driver() < kWorthSaying) return;
  Blame blame;
  for (const DriverAllocation& each : host->Snapshot(host->peak()).driver_allocations) {
    if (each.size >= kLargeBlock && std::has_single_bit(each.size) &&
        OwnerOfStack(facts.symbols, each.origin.stack).name == framework::kPyTorch) {
      blame.Add(each.origin.stack, each.size);
    }
  }
  if (blame.total() < kWorthSaying) return;
  const bool host_ran_out = facts.process.IsCausedBy(FindingKind::kHostMemory);
  findings.push_back(
      {.kind = FindingKind::kPinnedRounding,
       .severity = host_ran_out ? Severity::kWarning : Severity::kInfo,
       .bytes = blame.total(),
       .site = blame.Largest(facts.sites).site,
       .text = absl::StrCat("PyTorch pinned ", FormatSize(blame.total()),
                            " in blocks that it "
                            "rounds up to a power of two, so up to half of that may be unused."),
       .evidence = {{"pinned_bytes", blame.total()}},
       .advice = "Pin the same data in pieces just under a power of two, or pin ordinary memory "
                 "with cudaHostRegister."});
}

}  // namespace vramshim
