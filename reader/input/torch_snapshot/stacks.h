// Turns the frames that PyTorch gives into stacks of the shape that record_kinds.h lays down.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "reader/input/symbols.h"

namespace vramshim::torch_snapshot {

// The result has no parent. A frame that only tells how the stack was taken is the empty one.
Frame MakeFrame(std::string_view file, std::string_view function, uint32_t line, Symbols& symbols);

// PyTorch interleaves C++ and Python frames. Of the C++ ones, only the autograd node and those
// inside the innermost Python call are kept.
StackId MakeStack(std::span<const Frame> innermost_first, Symbols& symbols);

}  // namespace vramshim::torch_snapshot
