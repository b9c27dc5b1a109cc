// The analysis and the output of whatever a fuzz target has made the reader accept.
#pragma once

#include "reader/input/catalog.h"

namespace vramshim::fuzz {

// Makes the job's verdict, leaks, steps and exports, and throws them away.
void WriteReports(const Job& job, Symbols& symbols);

}  // namespace vramshim::fuzz
