// Ties an allocator's segments to the driver's memory behind them.
#pragma once

#include "reader/model/state.h"

namespace vramshim {

// Sets each driver allocation's `in_segments`. With `may_sleep`, the parts of segments that have
// nothing behind them are asleep; otherwise their memory was got unseen.
void ResolveBacking(DeviceSnapshot& snapshot, bool may_sleep);

}  // namespace vramshim
