// VRAMSHIM_WATCHDOG: releases PyTorch's free cache, as torch.cuda.empty_cache() does. It is the
// one thing in the shim that changes the job.
#pragma once

#include <cstdint>

namespace vramshim::shim::torch {

// Call as the tracker is attached. `empty_cache` is the allocator's method, or null if unknown.
void ArmWatchdog(void* allocator, void* empty_cache);
// Writes its fact, and warns if it was asked for and cannot act.
void DescribeWatchdog(bool has_phases);

// Under that device's allocator lock.
void NoteReserved(uint8_t device, int64_t change);

bool WatchdogIsArmed();
// Call only where PyTorch holds no lock. PyTorch's exceptions pass through it.
void WatchdogAfterOptimizerCall();

}  // namespace vramshim::shim::torch
