// Whether Python's cycle collector is at work on this thread.
#pragma once

namespace vramshim::shim::python {

extern constinit thread_local bool in_collector;

// Needs no GIL. It takes effect when the main thread next runs Python code.
void WatchCollector();

}  // namespace vramshim::shim::python
