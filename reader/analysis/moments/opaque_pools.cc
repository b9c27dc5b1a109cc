#include "reader/analysis/moments/opaque_pools.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "reader/analysis/process/process.h"
#include "reader/analysis/text/units.h"
#include "recorder/fact_names.h"

namespace vramshim {
namespace {

struct Pooling {
  std::string_view name;
  std::string_view setting;
  // With either value in this variable, it keeps no pool of its own.
  std::string_view variable;
  std::string_view values[2];
};

constexpr Pooling kPoolings[] = {
    {framework::kJax,
     "XLA_PYTHON_CLIENT_ALLOCATOR=platform",
     "XLA_PYTHON_CLIENT_ALLOCATOR",
     {"platform", "cuda_async"}},
    {framework::kTensorFlow,
     "TF_GPU_ALLOCATOR=cuda_malloc_async",
     "TF_GPU_ALLOCATOR",
     {"cuda_malloc_async", "cuda_malloc"}},
    {framework::kPyTorch,
     "PYTORCH_NO_CUDA_MEMORY_CACHING=1",
     "PYTORCH_NO_CUDA_MEMORY_CACHING",
     {"1"}},
    {framework::kCuPy, "cupy.cuda.set_allocator(None)"},
    {framework::kRmm, "rmm.reinitialize(pool_allocator=False), or no pool resource in C++"},
    {framework::kUmpire, "Umpire's plain DEVICE allocator in place of the pool"},
};

bool IsSwitchedOff(const Pooling& pooling, const DeviceSnapshot& snapshot,
                   const ProcessInfo& info) {
  if (pooling.name == framework::kPyTorch &&
      (snapshot.has_allocator ||
       FindFact(info.facts, fact::kAllocatorBackend).value_or("native") != "native")) {
    return true;
  }
  const std::string value = absl::AsciiStrToLower(
      FindFact(info.facts, absl::StrCat(fact::kEnvironment, pooling.variable)).value_or(""));
  return !value.empty() && std::ranges::count(pooling.values, value) != 0;
}

}  // namespace

std::optional<OpaquePool> AsOpaquePool(const Library& library, const DeviceSnapshot& snapshot,
                                       const ProcessInfo& info) {
  const auto* const pooling = std::ranges::find(kPoolings, library.owner.name, &Pooling::name);
  if (library.owner.kind != OwnerKind::kFramework || pooling == std::end(kPoolings) ||
      library.feeds_allocator || IsSwitchedOff(*pooling, snapshot, info)) {
    return std::nullopt;
  }
  OpaquePool pool{pooling->name, snapshot.device, 0, pooling->setting};
  for (const DriverAllocation& allocation : library.allocations) {
    // A request to one of the driver's own pools is a single buffer.
    if (allocation.family != format::Family::kPooled) pool.bytes += allocation.size;
  }
  return pool.bytes == 0 ? std::nullopt : std::optional(pool);
}

std::string DescribeOpaquePool(const OpaquePool& pool) {
  return absl::StrCat(pool.name, " holds a pool of ", FormatSize(pool.bytes), " on GPU ",
                      pool.device, ": inside not measured, so a leak there would not show. ",
                      "To see each allocation, at some cost in speed, run with ", pool.setting,
                      ".");
}

}  // namespace vramshim
