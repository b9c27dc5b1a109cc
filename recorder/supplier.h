#pragma once

#include "recorder/placement.h"
#include "recorder/ring.h"

namespace vramshim::recorder {

// Keeps empty segments ready, removes sealed ones and renews the heartbeat. It never waits for
// the sealer or for a writer. Does not return.
[[noreturn]] void Supply(Ring& ring, const Placement& placement);

}  // namespace vramshim::recorder
