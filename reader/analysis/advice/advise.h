// Chooses the advice for one process. docs/advice.md says how.
#pragma once

#include "reader/analysis/advice/observer.h"
#include "reader/analysis/verdict/case.h"

namespace vramshim {

// Call after Diagnose. Sets the review of `process`, which is the case's own.
void Advise(const Case& facts, const Observer& observer, ProcessSummary& process);

}  // namespace vramshim
