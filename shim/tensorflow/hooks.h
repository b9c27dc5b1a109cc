// The TensorFlow functions that the shim stands in front of. Its BFC allocator ("best fit with
// coalescing") cuts blocks from regions, which a SubAllocator supplies.
#pragma once

namespace vramshim::shim::tensorflow {

// Whether this thread is within a request to a BFC allocator of device memory.
bool IsServingDevice();

}  // namespace vramshim::shim::tensorflow
