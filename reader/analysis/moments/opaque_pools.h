// Pools that take memory from the driver in bulk and hand it out unseen. A leak inside one does
// not show, so a process that has one must never be called free of leaks.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "reader/analysis/moments/libraries.h"
#include "reader/input/source.h"

namespace vramshim {

struct OpaquePool {
  std::string_view name;  // Such as "JAX/XLA".
  int device = 0;
  uint64_t bytes = 0;
  std::string_view setting;  // What makes each of its allocations a call to the driver.
};

std::optional<OpaquePool> AsOpaquePool(const Library& library, const DeviceSnapshot& snapshot,
                                       const ProcessInfo& info);

// Two sentences: what is not measured, and how to see it.
std::string DescribeOpaquePool(const OpaquePool& pool);

}  // namespace vramshim
