// Chooses what to say about a job, from its processes' decisions and their comparison.
#pragma once

#include <optional>

#include "reader/analysis/verdict/choices.h"
#include "reader/analysis/verdict/explain.h"

namespace vramshim {

// Reads only the processes and the comparison. The setting is left to setting.h.
Choices Decide(const Explanation& explanation);

// Parts of it, each in a file of its own.
std::optional<OtherEnding> FindOtherEnding(const Explanation& explanation);
std::optional<Siblings> FindSiblings(const Explanation& explanation, size_t process,
                                     const Finding& finding);

}  // namespace vramshim
