// The calling thread's native stack, as definitions in the recording.
#pragma once

#include "recorder/format.h"

namespace vramshim::shim::native {

// The frames that the innermost Python frame led to, or all if there is none, as callees of
// `parent`. This library's are left out. Keeps errno.
format::Id CaptureStack(format::Id parent);

}  // namespace vramshim::shim::native
