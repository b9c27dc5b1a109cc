// Who is asking: the calling thread's stack, scope and autograd state.
#pragma once

#include <cstdint>

#include "recorder/writer.h"

namespace vramshim::shim {

// Takes no lock and never the GIL, so it may run inside the framework's allocator.
recorder::Origin CaptureOrigin(uint8_t device);

// The same with native frames, which other events have only under VRAMSHIM_STACKS=all.
recorder::Origin CaptureNativeOrigin(uint8_t device);

}  // namespace vramshim::shim
