// Tells NVTX's own loader from anyone else who asks whether there is an NVTX tool.
#pragma once

namespace vramshim::shim::annotations {

// Whether the code at `caller` is about to load a tool, and has none linked in that it would
// otherwise use.
bool IsNvtxLoaderWithoutTool(const void* caller);

}  // namespace vramshim::shim::annotations
