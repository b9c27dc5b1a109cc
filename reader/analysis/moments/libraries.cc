#include "reader/analysis/moments/libraries.h"

#include <algorithm>
#include <map>

#include "absl/container/flat_hash_map.h"
#include "reader/input/native/symbolizer.h"

namespace vramshim {
namespace {

// RMM and Umpire are often compiled into their user's binary, where only symbols tell of them.
std::optional<Owner> PoolLinkedIn(const Symbols& symbols, StackId stack, const Owner& binary) {
  for (; stack != 0; stack = symbols.frame(stack).parent) {
    const Frame& frame = symbols.frame(stack);
    if (frame.kind != FrameKind::kNative) break;
    const std::string_view module = symbols.text(frame.file);
    if (OwnerOfModule(module) != binary) continue;
    for (const native::Location& location :
         native::Symbolizer::Shared().Find(module, symbols.text(frame.build_id), frame.address)) {
      const std::string_view name = location.function;
      if (name.starts_with("umpire::strategy::")) {
        return Owner{OwnerKind::kFramework, framework::kUmpire};
      }
      if (name.starts_with("rmm::mr::") &&
          (name.find("pool") != name.npos || name.find("arena") != name.npos)) {
        return Owner{OwnerKind::kFramework, framework::kRmm};
      }
    }
  }
  return std::nullopt;
}

bool HoldsBlock(const DeviceSnapshot& snapshot, const DriverAllocation& allocation) {
  const auto block = std::ranges::lower_bound(snapshot.blocks, allocation.key, {}, &Block::address);
  return block != snapshot.blocks.end() && block->address - allocation.key < allocation.size;
}

}  // namespace

Owner OwnerOfMemory(const Symbols& symbols, StackId stack) {
  const Owner owner = OwnerOfStack(symbols, stack);
  if (owner.kind != OwnerKind::kUser && owner.kind != OwnerKind::kPackage) return owner;
  return PoolLinkedIn(symbols, stack, owner).value_or(owner);
}

Libraries FindLibraries(const DeviceSnapshot& snapshot, const Symbols& symbols) {
  const bool lacks_segments = snapshot.segments.empty() && !snapshot.blocks.empty();
  absl::flat_hash_map<StackId, Owner> owners;
  std::map<Owner, Library> libraries;
  Libraries result;
  for (DriverAllocation allocation : snapshot.driver_allocations) {
    const auto [entry, added] = owners.try_emplace(allocation.origin.stack);
    if (added) entry->second = OwnerOfMemory(symbols, allocation.origin.stack);
    const Owner& owner = entry->second;
    if (lacks_segments && (HoldsBlock(snapshot, allocation) || owner.name == framework::kPyTorch)) {
      allocation.in_segments = allocation.size;
      result.behind_blocks += allocation.size;
    }
    Library& library = libraries[owner];
    library.owner = owner;
    library.feeds_allocator |= allocation.in_segments != 0;
    allocation.size -= allocation.in_segments;
    if (allocation.size == 0) continue;
    library.bytes += allocation.size;
    library.allocations.push_back(allocation);
  }
  for (auto& [owner, library] : libraries) {
    if (library.bytes != 0) result.largest.push_back(std::move(library));
  }
  std::ranges::stable_sort(result.largest, std::greater(), &Library::bytes);
  return result;
}

}  // namespace vramshim
