// Names the variable that holds the memory which a finding or a leak is about.
#pragma once

#include "reader/analysis/verdict/case.h"
#include "reader/analysis/verdict/explain.h"

namespace vramshim {

// Fills in the `variable` of the process's findings and leaks, and the `variables` of its OOMs.
void NameVariables(const Case& facts, ProcessSummary& process);

// Once the verdict is composed. It takes the variable of the finding whose site it took.
void NameVerdictsVariable(Explanation& explanation);

}  // namespace vramshim
