// Driver allocations that the program never freed, and that ended with their context.
#pragma once

#include <cstdint>
#include <map>
#include <utility>

#include "reader/model/state.h"

namespace vramshim {

// The frees that a context's end implies come right before its new count of contexts, and all
// have the stack of the call that ended it. Without stacks they pass for the program's own.
class Abandoned {
 public:
  struct Total {
    uint64_t bytes = 0;
    uint64_t count = 0;
  };
  // By device, and by the stack that allocated.
  using Totals = std::map<std::pair<uint8_t, StackId>, Total>;

  void NoteFree(uint8_t device, const DriverAllocation& allocation, StackId by);
  void NoteContexts(bool are_fewer, StackId by);

  Totals totals() const;

 private:
  StackId run_by_ = 0;
  Totals run_;  // Of the latest frees that share a stack.
  StackId ended_by_ = 0;
  Totals latest_;  // Of the latest context to end, kept apart since that call may yet fail.
  Totals earlier_;
};

}  // namespace vramshim
