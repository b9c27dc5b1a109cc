// Spreads the reading of many processes over a few threads.
#pragma once

#include <cstddef>
#include <functional>

namespace vramshim {

// The cores that this process may use, but no more than a shared login node can spare.
size_t PoliteThreadCount();

// Whether one more thread would be polite. Within ForEachInParallel the threads are spoken for.
bool HasSpareCore();

// Calls work(0) to work(count - 1), on up to `threads` threads of which the caller's is one.
void ForEachInParallel(size_t count, size_t threads, const std::function<void(size_t)>& work);

}  // namespace vramshim
