// Turns the tallies into a report of leaks, by line.
#pragma once

#include "reader/analysis/evidence/growth/growth.h"
#include "reader/analysis/evidence/growth/leaks.h"

namespace vramshim {

// As things stand after the model's latest event. Only at the end is there a forecast. `newcomer`
// is the size of a request that has just failed, if its line had never run before.
LeakReport AssessLeaks(const Tallies& tallies, const Model& model, const ProcessInfo& info,
                       Occasion occasion, Sites& sites, uint64_t newcomer = 0);

// Sentences about growth that this recording cannot show. Opaque pools are not among them.
std::vector<std::string> FindUnmeasured(const Tallies& tallies, const Model& model,
                                        const ProcessInfo& info);

}  // namespace vramshim
