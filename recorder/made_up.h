// For writing a made-up recording faster than its own time passes. The shim never does.
#pragma once

#include <atomic>
#include <cstdint>

namespace vramshim::recorder {

// Unless zero, this stands in for both clocks in the files: the start, heartbeats, and records
// that are written with text, be it empty. Writers then wait for room, and drop nothing.
inline constinit std::atomic<uint64_t> made_up_unix_ns = 0;

inline uint64_t MadeUpTime() { return made_up_unix_ns.load(std::memory_order_relaxed); }

}  // namespace vramshim::recorder
