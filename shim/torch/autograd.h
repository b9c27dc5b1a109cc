// What autograd is doing on this thread, and the stack that this gives its allocations.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "recorder/writer.h"
#include "shim/python/stack.h"
#include "shim/torch/scopes.h"

namespace vramshim::shim::torch {

// PyTorch's own.
struct AutogradFunctions {
  int (*graph_task_id)();
  bool (*is_grad_enabled)();
  uint64_t (*thread_id)();
};

// Until this is called, stacks are plain Python stacks and nothing is in backward.
void WatchAutograd(const AutogradFunctions& functions);
bool IsWatchingAutograd();

// In backward: the frames that called it, the node, and then the thread's own frames.
python::Stack CaptureStack();

// The scope and kInBackward, without a stack. Calls no other library.
recorder::Origin CapturePhase(uint8_t device);

bool IsGradEnabled();

// A node is known by the thread that made it and that thread's sequence number.
struct NodeKey {
  uint64_t thread;
  uint64_t sequence;
};
void OnNodeMade(uint64_t sequence);
// Its hooks run between these two, and must not be charged to the node before.
void OnNodeTurn();
void OnNodeStart(std::string_view name, NodeKey key);

// Notices a move to another graph task. Call it before opening a scope.
void FollowGraphTask();

namespace internal {

struct BackwardState {
  uint64_t task;  // The graph task's id plus one, or zero outside of backward.
  format::Id caller_stack;
  format::Id node_name;
  NodeKey node;
  format::Id node_frame;    // Defined at the node's first allocation.
  python::Object boundary;  // The frame that called backward(), if it is this thread's.
};

}  // namespace internal

// Spans one call of the autograd engine, on the caller's stack.
class BackwardCall {
 public:
  BackwardCall();
  BackwardCall(const BackwardCall&) = delete;
  BackwardCall& operator=(const BackwardCall&) = delete;
  ~BackwardCall() { EndInnermost(); }

  // For when an exception passes, which runs no destructor of ours.
  static void EndInnermost();

 private:
  BackwardCall* outer_;
  internal::BackwardState outer_state_;
  BorrowedScope outer_scope_;
  size_t ticket_;
};

}  // namespace vramshim::shim::torch
