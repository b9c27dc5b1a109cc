// The ranges of torch.profiler.record_function, which also tell of optimizers and data loaders.
//
// A record-function callback would give them, but PyTorch behaves differently once there is one
// for this scope: c10d then ends each collective in a handler that needs the GIL, under the lock
// of its Work. So the shim registers none, and follows the three calls that make up such a range.
#pragma once

namespace vramshim::shim::torch {

// False, and no range is followed, if this PyTorch makes those calls out of the shim's sight.
bool WatchUserScopes();

}  // namespace vramshim::shim::torch
