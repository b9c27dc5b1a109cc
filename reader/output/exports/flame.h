// Who held the memory at a moment, stack by stack, for flame graphs.
#pragma once

#include <iosfwd>
#include <vector>

#include "absl/status/status.h"
#include "reader/analysis/holders.h"
#include "reader/analysis/moment.h"

namespace vramshim {

struct FlameReport {
  const ProcessInfo& process;
  const StateAtMoment& state;
  const Sites& sites;
  std::vector<Holders> holders;  // By stack, for each of the state's devices.
};

// A line for each stack: its frames from the outside in, between semicolons, and then its bytes.
void WriteFolded(const FlameReport& report, std::ostream& out);
// A heap profile, in gzip.
absl::Status WritePprof(const FlameReport& report, std::ostream& out);

}  // namespace vramshim
