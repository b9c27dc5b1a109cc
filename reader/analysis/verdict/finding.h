// What `explain` concludes, as plain data.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "reader/analysis/program/sites.h"
#include "reader/analysis/program/variable.h"

namespace vramshim {

enum class Severity : uint8_t { kInfo, kWarning, kCritical };

enum class FindingKind : uint8_t {
#define KIND(kind, name) kind,
#include "reader/analysis/verdict/finding_kinds.def"
};

inline std::string_view NameOf(FindingKind kind) {
  constexpr std::string_view kNames[] = {
#define KIND(kind, name) name,
#include "reader/analysis/verdict/finding_kinds.def"
  };
  return kNames[static_cast<size_t>(kind)];
}

// Named figures. Sizes are in bytes.
using Figures = std::vector<std::pair<std::string, std::optional<uint64_t>>>;

struct Finding {
  FindingKind kind = FindingKind::kUnknown;
  Severity severity = Severity::kInfo;
  size_t process = 0;  // An index into Explanation::processes.
  std::optional<int> device;
  std::optional<uint64_t> bytes;
  Site site;
  std::string text;  // What was seen, in a sentence or two with the figures.
  Figures evidence;
  std::string advice;
  std::string last_resort;  // Advice that changes the job's results, and so comes after any other.
  // For a cause, what follows "Out of memory: ". For a mistake, what follows that of its cause.
  std::string headline;
  bool is_mistake = false;
  bool is_verdict = false;           // Among a job's findings, the one that the verdict repeats.
  std::optional<Variable> variable;  // What holds the memory, if the job said.
};

// What is chosen about one process in which something went wrong. Its rules wrote the findings, and
// nothing edits those afterwards.
struct Decision {
  size_t cause = 0;  // Indexes into its findings.
  // A slip in the program whose bytes would have covered the shortfall. Mending it beats any
  // saving.
  std::optional<size_t> mistake;
  std::optional<size_t> oom;  // An index into its OOMs.
  std::optional<uint64_t> shortfall;
};

// The job's choices in words.
struct Verdict {
  std::string cause;  // The name of a finding's kind, or "none".
  std::string summary;
  Severity severity = Severity::kInfo;
  size_t process = 0;         // The one that it is about.
  std::optional<size_t> oom;  // An index into that process's.
  // Of the allocations to blame. These three are those of the finding that decided it.
  Site site;
  std::string text;
  std::string advice;
  std::optional<uint64_t> shortfall;   // How much more the failed request needed.
  std::optional<uint64_t> least_need;  // Of work that the failure cut short the first time.
  std::vector<std::string> command;    // The words of a shell line that replay shows to help.
  std::optional<Variable> variable;    // What holds the blamed memory, if the job said.
};

}  // namespace vramshim
