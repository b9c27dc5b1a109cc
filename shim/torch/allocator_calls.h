// The calls on the allocator that its tracker does not report.
//
// They are virtual, and the methods are not exported. So the allocator gets a copy of its vtable in
// which these slots lead here first. PyTorch's own table stays as it is.
#pragma once

#include <cstdint>
#include <string_view>

#include "shim/torch/allocator_slots.h"

namespace vramshim::shim::torch {

// `vtable` is the first word of the native allocator. Returns the value of fact::kAllocatorCalls.
std::string_view WatchAllocatorCalls(void* const*& vtable, const AllocatorSlots& slots);

// Writes the memory fractions that were set before the recording began.
void DescribeMemoryFractions();

// What this thread is asking the allocator for, unrounded. Zero if that is not known.
inline constinit thread_local uint64_t bytes_asked_for = 0;

// Call just before writing an Oom of `rounded` bytes.
void WriteFailedRequest(uint8_t device, uint64_t rounded);

}  // namespace vramshim::shim::torch
