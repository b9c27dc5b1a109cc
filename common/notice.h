// The few lines that the user sees.
#pragma once

#include <string_view>

namespace vramshim::shim {

// Call as the process starts. If it has no standard error then, nothing is ever written.
void CheckStderr();

// Writes "vramshim: MESSAGE" to standard error, unless VRAMSHIM_QUIET is set. A standard error
// that is closed, full or broken loses the line and does nothing to the job.
void Say(std::string_view message);

}  // namespace vramshim::shim
