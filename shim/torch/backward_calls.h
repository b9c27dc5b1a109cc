// Hands the stack of a backward() call to the autograd threads that carry it out.
//
// The caller never learns the id of its graph task, and those threads know nothing else. So a task
// is matched with a call only when no other running call could have made it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "recorder/format.h"

namespace vramshim::shim::torch {

struct Caller {
  format::Id stack;
  format::Id scope;

  friend bool operator==(const Caller&, const Caller&) = default;
};

// Returns the ticket for WithdrawCall.
size_t PublishCall(Caller caller);
void WithdrawCall(size_t ticket);

std::optional<Caller> FindCaller(uint64_t graph_task);

}  // namespace vramshim::shim::torch
