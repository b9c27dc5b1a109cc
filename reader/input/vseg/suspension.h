// On another machine, a suspended process and a killed one both just fall silent.
#pragma once

#include <string_view>

#include "reader/input/source.h"
#include "recorder/format.h"

namespace vramshim::vseg {

// Facts that the reader adds. One is for a process that Slurm has suspended, and the other for one
// whose silence is all that speaks for a kill.
inline constexpr std::string_view kSuspendedFact = "ending.suspended";
inline constexpr std::string_view kSilentFact = "ending.silent";

// Call once the rest of `info` is known. May run sacct.
void ConsiderSuspension(const format::FileHeader& process, ProcessInfo& info);

}  // namespace vramshim::vseg
