// Who holds driver memory outside the framework's allocator.
#pragma once

#include <cstdint>
#include <vector>

#include "reader/analysis/program/owners.h"
#include "reader/model/state.h"

namespace vramshim {

// As OwnerOfStack, but it also knows a pool that is compiled into its user's binary.
Owner OwnerOfMemory(const Symbols& symbols, StackId stack);

struct Library {
  Owner owner;
  uint64_t bytes = 0;
  std::vector<DriverAllocation> allocations;  // Each cut down to its part outside the allocator.
  bool feeds_allocator = false;               // Other memory of its is behind recorded blocks.
};

struct Libraries {
  std::vector<Library> largest;  // First the one with the most bytes.
  // Where blocks were recorded without segments, the driver memory that they are carved from.
  uint64_t behind_blocks = 0;
};

Libraries FindLibraries(const DeviceSnapshot& snapshot, const Symbols& symbols);

}  // namespace vramshim
