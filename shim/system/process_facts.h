#pragma once

#include "common/job.h"

namespace vramshim::shim {

// Records who runs what, where, and as which part of which job.
void WriteProcessFacts(const Job& job);

// Only the last of these. A later call overrules an earlier one.
void WriteJobFacts(const Job& job);

}  // namespace vramshim::shim
