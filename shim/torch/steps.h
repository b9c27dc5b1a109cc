// Where training steps end. Optimizer calls with no backward pass between them are one step.
#pragma once

#include "recorder/format.h"

namespace vramshim::shim::torch {

void NoteForward();
void NoteBackwardPass();
// Call when the outermost optimizer call has returned, with the scope around it.
void NoteOptimizerCall(format::Id scope);

}  // namespace vramshim::shim::torch
