// The calling thread's Python stack, read without the GIL. That is safe because only the thread
// itself pushes and pops its frames, and they keep their code objects alive.
#pragma once

#include <cstdint>

#include "recorder/format.h"
#include "shim/python/layout.h"

namespace vramshim::shim::python {

struct Stack {
  format::Id id = 0;
  uint64_t hash = 0;  // For recorder::Lookup. Zero if there was no frame.
};

// The innermost frames, down to but without `boundary`, as callees of `parent`.
Stack CaptureStack(format::Id parent, Object boundary);

// The innermost frame, for use as a boundary while it runs. Null if there is none.
Object TopFrame();

}  // namespace vramshim::shim::python
