// Where training steps end. Optimizer calls with no backward pass between them are one step.
#pragma once

#include "recorder/format.h"

namespace vramshim::shim::torch {

void NoteForward();
void NoteBackwardPass();
// Call when the outermost optimizer call has returned, with the scope around it.
void NoteOptimizerCall(format::Id scope);
// The program says that a step ends here. From then on nothing else ends one.
void EndUsersStep();

}  // namespace vramshim::shim::torch
