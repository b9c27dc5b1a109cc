// PyTorch's record-function callbacks, which give autograd nodes. Operators are
// left on their fast path unless VRAMSHIM_OPERATORS asks for them.
#pragma once

#include <string_view>

namespace vramshim::shim::torch {

// Returns the value of the layer's fact. A release that is not known has its layout checked first.
std::string_view WatchPhases(bool is_known_release);

}  // namespace vramshim::shim::torch
