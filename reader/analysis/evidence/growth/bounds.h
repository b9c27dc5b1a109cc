// The last question of growth.cc: does anything give the memory back, or set a bound to it?
#pragma once

#include "reader/analysis/evidence/growth/whole_run.h"

namespace vramshim {

// A checkpoint keeps only the blocks that survive, so in it a full queue, or a list that was
// cleared, seems never to have let go. The stack's past tells.
bool WasGivenBackBeforeTrimming(const Growth& growth);
// Where there is no such past, the curve of the whole device can only raise the doubt.
bool MayHaveBeenGivenBack(const Growth& growth, const WholeRun& run);

// It ends by itself, as a conversion of weights or a generation does.
bool HasKnownEnd(const Growth& growth, const WholeRun& run);

// After its loop, one block took in all of it.
bool WasJoined(const Growth& growth, const WholeRun& run);
// After its loop, a line ran once for each of its rounds, as it does over an ensemble or a basis.
bool WasGoneThrough(const Growth& growth, const WholeRun& run);

}  // namespace vramshim
