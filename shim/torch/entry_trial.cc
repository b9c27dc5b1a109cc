#include "shim/torch/entry_trial.h"

#include <algorithm>
#include <atomic>
#include <cstddef>

namespace vramshim::shim::torch {
namespace {

struct Held {
  std::atomic<bool> is_taken;
  size_t count;
  TraceEntry entries[8];
};

// Shared, since thread-local storage is scarce in a preload. A thread holds entries only under a
// device's lock.
constinit Held places[64] = {};
constinit thread_local Held* held = nullptr;

}  // namespace

bool HoldEntry(const TraceEntry& entry) {
  for (Held& place : places) {
    if (held == nullptr && !place.is_taken.exchange(true)) held = &place;
  }
  if (held == nullptr || held->count == std::size(held->entries)) return false;
  held->entries[held->count++] = entry;
  return true;
}

std::span<const TraceEntry> HeldEntries() {
  return held == nullptr ? std::span<const TraceEntry>() : std::span(held->entries, held->count);
}

void ReleaseHeldEntries() {
  if (held == nullptr) return;
  held->count = 0;
  held->is_taken = false;
  held = nullptr;
}

bool EntriesDescribe(std::span<const TraceEntry> entries, bool has_pools, uint8_t device,
                     uint64_t address, uint64_t size) {
  if (entries.empty()) return false;
  const TraceEntry& block = entries.back();
  const auto holds_block = [&](const TraceEntry& segment) {
    return (segment.action == Action::kSegmentAlloc || segment.action == Action::kSegmentMap) &&
           segment.device == device && segment.stream == block.stream &&
           address >= segment.address && address + size <= segment.address + segment.size;
  };
  // Pools are numbered from one, so a time or an address in their place is far too large.
  return block.action == Action::kAlloc && block.device == device && block.address == address &&
         block.size != 0 && block.size <= size && std::ranges::any_of(entries, holds_block) &&
         (!has_pools || PackPool(block.tail[0], block.tail[1]) != UINT64_MAX);
}

}  // namespace vramshim::shim::torch
