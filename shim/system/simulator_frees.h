// In a dry run the simulator keeps what the host uploaded, and it cannot see a framework free a
// block. Untold, it would let the next result in that place read as the upload.
#pragma once

#include <atomic>
#include <cstdint>

namespace vramshim::shim {

namespace internal {
inline constinit std::atomic<bool> may_be_dry_run = true;
void TellSimulatorOfFree(const void* block, uint64_t bytes);
}  // namespace internal

// Call before the block can be used again.
inline void TellSimulatorOfFree(const void* block, uint64_t bytes) {
  if (internal::may_be_dry_run.load(std::memory_order_relaxed)) [[unlikely]] {
    internal::TellSimulatorOfFree(block, bytes);
  }
}

}  // namespace vramshim::shim
