// Finding the process's Python, and deciding whether its frames can be read.
#pragma once

#include <atomic>
#include <cstdint>

#include "shim/python/layout.h"
#include "shim/system/loaded_object.h"

namespace vramshim::shim::python {

inline constexpr int kNotSought = 0;
inline constexpr int kUnreadable = -1;
inline constexpr size_t kDeathCounters = 16384;

struct Interpreter {
  std::atomic<int> minor;  // Or one of the values above. Publishes the other members.
  std::atomic<Object (*)()> this_thread_state;
  std::atomic<int (*)()> is_finalizing;
  std::atomic<Object> code_type;
  std::atomic<uint32_t> code_deaths[kDeathCounters];
};
extern constinit Interpreter interpreter;

// Changes whenever a code object at this address dies. Kept only before 3.12, whose code objects
// have no version by which to tell one from an earlier one at the same address.
inline std::atomic<uint32_t>& DeathsAt(Object code) {
  return interpreter.code_deaths[(reinterpret_cast<uintptr_t>(code) >> 4) % kDeathCounters];
}

// Not by dlsym, which takes a lock and clears a dlerror that the job has yet to read.
template <typename Pointer>
Pointer FindGlobal(const char* name) {
  void* found = nullptr;
  VisitLoadedObjects([&](const LoadedObject& object) {
    found = object.Find(name).address;
    return found != nullptr;
  });
  return reinterpret_cast<Pointer>(found);
}

// Fills in `interpreter` and has the recording describe it.
void FindInterpreter();

}  // namespace vramshim::shim::python
