// Words the choices, once. Every view, and Python, gets these sentences.
#pragma once

#include "reader/analysis/verdict/choices.h"
#include "reader/analysis/verdict/explain.h"

namespace vramshim {

// Sets the verdict and the findings of `explanation`, from its processes.
void Compose(const Choices& choices, Explanation& explanation);

}  // namespace vramshim
