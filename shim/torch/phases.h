// PyTorch's record-function callbacks, which give named scopes and autograd nodes. Operators are
// left on their fast path unless VRAMSHIM_OPERATORS asks for them.
#pragma once

#include <string_view>

namespace vramshim::shim::torch {

// Returns the value of the layer's fact. Takes the loader's lock.
std::string_view WatchPhases();

}  // namespace vramshim::shim::torch
