// The keeper: a small process that outlives a killed job by a moment, and collects its spool
// before the container takes that away. keeper/main.cc is its program.
#pragma once

#include "recorder/files.h"

namespace vramshim::recorder {

// Whether this is a container, and one in which neither the job nor whoever adopts the keeper
// could notice it.
bool WantsKeeper();

// The keeper waits for the calling thread to end. That thread must block all signals and have an
// empty descriptor table of its own, so that the keeper holds nothing of the job's.
bool StartKeeper(const Path& program, const Path& spool);

// In the keeper. Returns once the job has died.
bool AwaitEndOfJob();

}  // namespace vramshim::recorder
