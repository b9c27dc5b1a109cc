// Slips in a program whose own remedy is better than any saving: a job that does not fit for one of
// them is told so first.
#pragma once

#include "reader/analysis/summary.h"

namespace vramshim {

// The finding of one whose bytes would have covered the verdict's shortfall, or null.
const Finding* FindMistake(const ProcessSummary& process);
// Gives the verdict its advice, and a verdict of `capacity` its line.
void LeadWithMistake(ProcessSummary& process);

}  // namespace vramshim
