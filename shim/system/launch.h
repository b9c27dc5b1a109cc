// Finds what launched this process, by its ancestors.
#pragma once

#include "shim/system/text.h"

namespace vramshim::shim {

// A file name, "HOST-PID-TAG", on which the processes of one launch on one host agree.
// `rank_variable` gave this process its rank, or is null.
Text NameOfLaunch(const char* rank_variable);

}  // namespace vramshim::shim
