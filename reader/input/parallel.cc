#include "reader/input/parallel.h"

#include <malloc.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <system_error>
#include <utility>
#include <vector>

namespace vramshim {
namespace {

thread_local bool is_taking_turns = false;

}  // namespace

size_t PoliteThreadCount() {
  constexpr int kMost = 4;
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof(cores), &cores) != 0) return kMost;  // Too many to list.
  return std::clamp(CPU_COUNT(&cores), 1, kMost);
}

bool HasSpareCore() { return !is_taking_turns && PoliteThreadCount() > 1; }

void ForEachInParallel(size_t count, size_t threads, const std::function<void(size_t)>& work) {
  if (count > 1) {
    // Each process needs the buffers that the last one freed. Left to itself, malloc returns them
    // to the kernel, and a third of the time goes on page faults.
    mallopt(M_MMAP_THRESHOLD, 4 << 20);
    mallopt(M_TRIM_THRESHOLD, 32 << 20);
  }
  std::atomic<size_t> next = 0;
  const auto take_turns = [&] {
    const bool was_taking_turns = std::exchange(is_taking_turns, count > 1 || threads == 1);
    for (size_t index = next++; index < count; index = next++) work(index);
    is_taking_turns = was_taking_turns;
  };
  std::vector<std::future<void>> others;
  while (others.size() + 1 < std::min(threads, count)) {
    try {
      others.push_back(std::async(std::launch::async, take_turns));
    } catch (const std::system_error&) {
      break;  // Login nodes limit threads, and those that did start can do it all.
    }
  }
  take_turns();
  for (std::future<void>& other : others) other.get();
}

}  // namespace vramshim
