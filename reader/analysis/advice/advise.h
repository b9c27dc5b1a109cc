// Chooses the advice for one process. docs/advice.md says how.
#pragma once

#include "reader/analysis/advice/observer.h"
#include "reader/analysis/verdict/case.h"

namespace vramshim {

// Call after Diagnose. Sets the review of `process`, which is the case's own, and for a verdict of
// capacity or spike what to try.
void Advise(const Case& facts, const Observer& observer, ProcessSummary& process);

}  // namespace vramshim
