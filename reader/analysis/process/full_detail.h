// Why a process has nothing to show of an early moment.
#pragma once

#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "reader/analysis/process/coverage.h"
#include "reader/analysis/process/process.h"

namespace vramshim {

// In words that follow the name of the process. Its full detail begins at `from`.
inline std::string DescribeTooEarly(const ProcessInfo& info, const Mark& from,
                                    int64_t first_time_ns, std::string_view remedy) {
  if (!HasHistory(info)) return "has no trace, only its last state; choose no moment, or --at end";
  return absl::StrCat(info.trimmed ? "was trimmed" : "was traced from mid-run",
                      ", and has full detail only from ", DescribeMark(from, first_time_ns), "; ",
                      remedy);
}

}  // namespace vramshim
