#include "shim/torch/backward_calls.h"

#include <atomic>
#include <bit>

namespace vramshim::shim::torch {
namespace {

constexpr size_t kMaxCalls = 64;

// A call's states. Higher values are kMatched plus its graph task.
constexpr uint64_t kFree = 0;
constexpr uint64_t kFilling = 1;
constexpr uint64_t kUnmatched = 2;
constexpr uint64_t kMatched = 3;

struct Call {
  std::atomic<uint64_t> state;
  std::atomic<uint64_t> caller;
  std::atomic<uint64_t> lowest_task;  // Ids rise, so tasks seen before the call are not its own.
};
constinit Call calls[kMaxCalls] = {};
constinit std::atomic<uint64_t> next_task = 0;
constinit std::atomic<uint32_t> calls_without_room = 0;

}  // namespace

size_t PublishCall(Caller caller) {
  for (size_t ticket = 0; ticket < kMaxCalls; ++ticket) {
    Call& call = calls[ticket];
    uint64_t state = kFree;
    if (!call.state.compare_exchange_strong(state, kFilling)) continue;
    call.caller = std::bit_cast<uint64_t>(caller);
    call.lowest_task = next_task.load();
    call.state = kUnmatched;
    return ticket;
  }
  ++calls_without_room;
  return kMaxCalls;
}

void WithdrawCall(size_t ticket) {
  if (ticket == kMaxCalls) {
    --calls_without_room;
  } else {
    calls[ticket].state = kFree;
  }
}

std::optional<Caller> FindCaller(uint64_t graph_task) {
  uint64_t next = next_task;
  while (next <= graph_task && !next_task.compare_exchange_weak(next, graph_task + 1)) {
  }

  Call* candidate = nullptr;
  std::optional<Caller> found;
  size_t candidates = 0;
  bool all_alike = true;
  for (Call& call : calls) {
    const uint64_t state = call.state;
    const auto caller = std::bit_cast<Caller>(call.caller.load());
    if (state == kMatched + graph_task) return caller;
    if (state != kUnmatched || graph_task < call.lowest_task) continue;
    if (found && *found != caller) all_alike = false;
    found = caller;
    candidate = &call;
    ++candidates;
  }
  if (!all_alike || calls_without_room != 0) return std::nullopt;
  if (candidates == 1) {
    uint64_t state = kUnmatched;
    candidate->state.compare_exchange_strong(state, kMatched + graph_task);
  }
  return found;
}

}  // namespace vramshim::shim::torch
