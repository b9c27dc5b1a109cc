// Checks the layout of the allocator's trace entries before any of them is recorded.
//
// No symbol says where a TraceEntry keeps its fields. The profiler hook's arguments, however, are
// fixed by its mangled name, and it reports the block that the last entry described. So a thread's
// first entries are held back until that report either bears them out or does not.
#pragma once

#include <cstdint>
#include <span>

#include "shim/torch/abi.h"

namespace vramshim::shim::torch {

// False if there is no room, which no known layout would need.
bool HoldEntry(const TraceEntry& entry);

// This thread's, oldest first. They stay until ReleaseHeldEntries.
std::span<const TraceEntry> HeldEntries();
void ReleaseHeldEntries();

// Whether the entries tell of the making of just this block, in a segment that they added.
bool EntriesDescribe(std::span<const TraceEntry> entries, bool has_pools, uint8_t device,
                     uint64_t address, uint64_t size);

}  // namespace vramshim::shim::torch
