// What `explain` concludes, as plain data.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "reader/analysis/sites.h"

namespace vramshim {

enum class Severity : uint8_t { kInfo, kWarning, kCritical };

// Named figures. Sizes are in bytes.
using Evidence = std::vector<std::pair<std::string, std::optional<uint64_t>>>;

struct Finding {
  std::string kind;
  Severity severity = Severity::kInfo;
  size_t process = 0;  // An index into Explanation::processes. Explain() sets it.
  std::optional<int> device;
  std::optional<uint64_t> bytes;
  Site site;
  std::string text;  // What was seen, in a sentence or two with the figures.
  Evidence evidence;
  std::string advice;
};

struct Verdict {
  std::string cause;
  std::string summary;
  Severity severity = Severity::kInfo;
  size_t process = 0;         // The one that it is about.
  std::optional<size_t> oom;  // An index into that process's.
  // Of the allocations to blame. These three are those of the finding that decided it.
  Site site;
  std::string text;
  std::string advice;
  std::optional<uint64_t> shortfall;  // How much more the failed request needed.
  std::vector<std::string> command;   // The words of a shell line that replay shows to help.
};

}  // namespace vramshim
