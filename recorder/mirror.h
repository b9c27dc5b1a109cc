#pragma once

#include "recorder/placement.h"
#include "recorder/ring.h"
#include "recorder/sealed_files.h"

namespace vramshim::recorder {

// Copies the sealed files from the node-local folder as they grow. Nothing else touches the
// user's folder, so only this thread waits when that file system hangs. Does not return.
[[noreturn]] void Mirror(Ring& ring, const Placement& placement, SharedSealedFiles& sealed);

}  // namespace vramshim::recorder
