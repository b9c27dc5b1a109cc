// What happened to a job, from the summaries of its processes.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "reader/analysis/process/inventory.h"
#include "reader/analysis/ranks/comparison.h"
#include "reader/analysis/verdict/summary.h"

namespace vramshim {

struct Explanation {
  std::string job;
  RankList ranks;
  std::optional<size_t> first_failure;  // An index into `processes`.
  Verdict verdict;
  std::vector<Finding> findings;
  std::vector<ProcessSummary> processes;  // Of a large job, only the telling ones.
  RankComparison comparison;              // Of all that were selected.

  // The index in `processes` of one of the comparison's rows, if it was read in full.
  std::optional<size_t> ProcessOf(size_t row) const;
};

struct JobQuestion {
  struct Process {
    Reading reading;
    Sites& sites;
  };

  std::string job;
  std::vector<const ProcessInfo*> members;  // All of the job's.
  std::vector<Process> processes;           // To read in full. Not empty.
  // For a job that is too large for that. Then `processes` are its TellingRows().
  std::optional<RankComparison> comparison;
  std::optional<int> device;
  // After an OOM, that may take a second pass. It changes only the advice and the command.
  bool tries_settings = true;
};

// The only way to a verdict.
absl::StatusOr<Explanation> ExplainJob(JobQuestion question);
// The same for one process alone, without trying settings.
absl::StatusOr<Verdict> ExplainProcess(const Reading& reading, std::optional<int> device,
                                       Sites& sites);

}  // namespace vramshim
