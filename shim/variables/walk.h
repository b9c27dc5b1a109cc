// One walk over the interpreter's objects, which records what holds each storage on a GPU.
//
// It keeps the GIL from start to end and runs no bytecode. So no other thread changes what it
// reads, it needs no references that would delay a free, and no signal handler, trace function or
// audit hook of the job's runs within it.
#pragma once

#include "recorder/record_kinds.h"
#include "shim/variables/objects.h"

namespace vramshim::shim::variables {

// Needs the GIL, and no exception in flight. `exception` is that of the failure, or null.
void Walk(format::WalkBegin occasion, Object exception, bool writes_facts);

}  // namespace vramshim::shim::variables
