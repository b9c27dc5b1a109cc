// A program may learn its rank after it has used the GPU, as the workers of Ray Train may.
#pragma once

#include "common/job.h"

namespace vramshim::shim {

// Call as a recording starts. If `job` has no rank, the facts of the job are written again when
// the program sets the variables that give one.
void AwaitRank(const Job& job);

}  // namespace vramshim::shim
