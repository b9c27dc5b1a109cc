// Marks the recording as ended when the process exits or replaces itself, and follows forks.
#pragma once

namespace vramshim::shim {

// Call once, as early as possible: exit handlers run in reverse order, and ours must run last so
// that what destructors free is recorded.
void WatchProcessEnd();

// As pthread_atfork.
void OnFork(void (*prepare)(), void (*parent)(), void (*child)());

}  // namespace vramshim::shim
