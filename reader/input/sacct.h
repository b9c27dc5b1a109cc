// What Slurm's accounting says became of a job.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "reader/input/source.h"

namespace vramshim {

// Call before any thread starts.
void AllowSacct();

struct SlurmOutcome {
  std::string state;  // Such as "TIMEOUT" or "OUT_OF_MEMORY".
  std::optional<int64_t> end_unix_seconds;
};

// Nothing unless the process ran in a Slurm job, sacct is on
// PATH and answers soon, it is allowed, and that job was under way when the process
// began. Runs sacct once for each job.
std::optional<SlurmOutcome> AskSacct(const ProcessInfo& process);

}  // namespace vramshim
