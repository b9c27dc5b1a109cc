// Splits a job into its attempts: restarts, requeues, and launches that follow each other.
#pragma once

#include <cstddef>
#include <vector>

#include "reader/input/source.h"

namespace vramshim {

// For each process its attempt, from 0 in the order in which they ran.
std::vector<size_t> NumberAttempts(const std::vector<const ProcessInfo*>& members);

}  // namespace vramshim
