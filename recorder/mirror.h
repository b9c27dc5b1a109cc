#pragma once

#include "recorder/placement.h"
#include "recorder/ring.h"

namespace vramshim::recorder {

// Makes the user's folder, or the local one in its place, and keeps it up with the spool. Nothing
// else touches it, so only this thread waits when a disk freezes or a server hangs. `opened` is
// called once, with whether there is a folder. Does not return.
[[noreturn]] void Mirror(Ring& ring, Placement& placement, void (*opened)(void* context, bool ok),
                         void* context);

}  // namespace vramshim::recorder
