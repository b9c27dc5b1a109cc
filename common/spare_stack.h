// Rare work that needs much stack. The job's thread may have little, as fibers and tasks do.
#pragma once

namespace vramshim::shim {

void CallOnSpareStack(void (*work)(void*), void* argument);

// Signals wait meanwhile. `work` must not throw, and should call no library but the C library.
template <typename Work>
void OnSpareStack(Work work) {
  CallOnSpareStack([](void* data) { (*static_cast<Work*>(data))(); }, &work);
}

}  // namespace vramshim::shim
