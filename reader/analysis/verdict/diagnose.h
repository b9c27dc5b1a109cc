// Applies the rules of rules.def to one process.
#pragma once

#include <optional>

#include "reader/analysis/verdict/case.h"

namespace vramshim {

// Sets the leaks, the findings and the decision of `process`, which is the case's own.
void Diagnose(const Case& facts, std::optional<int> device, ProcessSummary& process);

}  // namespace vramshim
