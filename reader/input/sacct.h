// What Slurm's accounting says became of a job.
#pragma once

#include <optional>
#include <string>

#include "reader/input/source.h"

namespace vramshim {

// Call before any thread starts.
void AllowSacct();

// Such as "TIMEOUT" or "OUT_OF_MEMORY". Nothing unless the process ran in a Slurm job, sacct is on
// PATH and answers soon, it is allowed, and that job was under way when the process
// began. Runs sacct once for each job.
std::optional<std::string> AskSacct(const ProcessInfo& process);

}  // namespace vramshim
