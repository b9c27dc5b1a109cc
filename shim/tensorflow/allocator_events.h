// Records what TensorFlow's BFC allocators do, as blocks and segments. These may change errno.
#pragma once

#include <cstddef>

#include "shim/tensorflow/library.h"

namespace vramshim::shim::tensorflow {

struct Region {
  const void* source;
  const void* address;  // Null if the source had nothing to give.
  size_t size;
};

// These two run under the allocator's lock. `index` is a device's ordinal, or a NUMA node.
void OnRegionAlloc(const Library& library, const void* allocator, Region region, int index);
void OnRegionFree(Region region);

// After the real call.
void OnBlockAlloc(const Library& library, const void* allocator, const void* block,
                  size_t requested);
void OnOom(const Library& library, const void* allocator, size_t requested);
// Before it.
void OnBlockFree(const void* allocator, const void* block);

}  // namespace vramshim::shim::tensorflow
