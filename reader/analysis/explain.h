// What happened to a job, from the summaries of its processes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "reader/analysis/inventory.h"
#include "reader/analysis/summary.h"

namespace vramshim {

enum class Severity : uint8_t { kInfo, kWarning, kCritical };

struct Finding {
  std::string kind;
  Severity severity = Severity::kInfo;
  size_t process = 0;  // An index into Explanation::processes.
  std::optional<uint64_t> bytes;
  std::optional<CodeFrame> site;
  std::vector<std::pair<std::string, std::optional<uint64_t>>> evidence;
  std::string advice;
};

struct Verdict {
  std::string cause;
  std::string summary;
  std::optional<CodeFrame> site;
  Severity severity = Severity::kInfo;
  size_t process = 0;         // The one that it is about.
  std::optional<size_t> oom;  // An index into that process's.
};

struct Explanation {
  std::string job;
  RankList ranks;
  std::optional<size_t> first_failure;  // An index into `processes`.
  Verdict verdict;
  std::vector<Finding> findings;
  std::vector<ProcessSummary> processes;
};

// `processes` are those that the user selected, and not empty. `members` are all of the job's.
Explanation Explain(std::string job, const std::vector<const ProcessInfo*>& members,
                    std::vector<ProcessSummary> processes);

}  // namespace vramshim
