#include "reader/analysis/process/source_limits.h"

#include "absl/strings/str_cat.h"
#include "recorder/fact_names.h"

namespace vramshim {

bool IsPolled(const ProcessInfo& info) {
  return info.facts.contains(absl::StrCat(fact::kLayer, "blocks"));
}

bool SeesOoms(const ProcessInfo& info) {
  return !info.facts.contains(absl::StrCat(fact::kLayer, "ooms"));
}

bool SeesGpus(const ProcessInfo& info) {
  return !info.facts.contains(absl::StrCat(fact::kLayer, "gpu_memory"));
}

bool IsImported(const ProcessInfo& info) { return !info.format.starts_with("vramshim"); }

bool TellsEnding(const ProcessInfo& info) {
  return info.ending != Ending::kUnknown || !IsImported(info);
}

}  // namespace vramshim
