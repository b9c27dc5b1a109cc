// Finds the part of a recording that is not in its folder yet.
#pragma once

#include "reader/input/source.h"
#include "reader/input/vseg/snapshot.h"

namespace vramshim::vseg {

// If this node has the process's spool, moves its contents to the folder. Where the process still
// runs, or the folder is a copy or cannot be written, adds the spool to `location` instead. Most
// spools are found without `facts`. Returns whether there is more to read now.
bool FindLastMoment(Location& location, const Facts& facts);

}  // namespace vramshim::vseg
