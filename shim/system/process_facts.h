#pragma once

#include "shim/system/job.h"

namespace vramshim::shim {

// Records who runs what, where, and as which part of which job.
void WriteProcessFacts(const Job& job);

}  // namespace vramshim::shim
