#include "reader/input/vseg/suspension.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "reader/input/sacct.h"
#include "reader/input/vseg/witness.h"
#include "recorder/identity.h"
#include "recorder/witness.h"

namespace vramshim::vseg {

void ConsiderSuspension(const format::FileHeader& process, ProcessInfo& info) {
  if (info.ending != Ending::kKilled || recorder::IsOfThisBoot(process) ||
      info.facts.contains(absl::StrCat(kWitnessFacts, witness::kEndUnixNs))) {
    return;
  }
  const bool is_suspended = IsSuspendedBySlurm(info);
  info.facts[std::string(is_suspended ? kSuspendedFact : kSilentFact)] = "1";
  if (!is_suspended) return;
  info.ending = Ending::kRunning;
  info.last_moment_missing = false;
}

}  // namespace vramshim::vseg
