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

struct SlurmAccount {
  std::optional<SlurmOutcome> job;
  std::optional<SlurmOutcome> step;  // The one that the process ran in.
};

// Empty unless the process ran in a Slurm job, sacct is on PATH and answers soon, it is allowed,
// and that job was under way when the process began. An answer serves for a minute.
SlurmAccount AskSacct(const ProcessInfo& process);

// On the same terms, but one question serves for all jobs.
bool IsSuspendedBySlurm(const ProcessInfo& process);

}  // namespace vramshim
