// What happened to a job, from the summaries of its processes.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "reader/analysis/inventory.h"
#include "reader/analysis/ranks/comparison.h"
#include "reader/analysis/summary.h"

namespace vramshim {

struct Explanation {
  std::string job;
  RankList ranks;
  std::optional<size_t> first_failure;  // An index into `processes`.
  Verdict verdict;
  std::vector<Finding> findings;
  std::vector<ProcessSummary> processes;  // Of a large job, only the telling ones.
  RankComparison comparison;              // Of all that were selected.
};

// `processes` are those that the user selected, and not empty. `members` are all of the job's.
Explanation Explain(std::string job, const std::vector<const ProcessInfo*>& members,
                    std::vector<ProcessSummary> processes);
// For a job that is too large to read in full. `summaries` are of its TellingRows().
Explanation Explain(RankComparison comparison, std::vector<ProcessSummary> summaries);

}  // namespace vramshim
