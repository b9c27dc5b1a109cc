#include "shim/torch/phases.h"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <new>

#include "common/settings.h"
#include "recorder/fact_names.h"
#include "recorder/operator_names.h"
#include "recorder/writer.h"
#include "shim/torch/abi.h"
#include "shim/torch/autograd.h"
#include "shim/torch/real.h"
#include "shim/torch/scopes.h"
#include "shim/torch/user_scopes.h"

#define VRAMSHIM_HAS_CALLBACKS "_ZN2at18hasGlobalCallbacksEv"

namespace vramshim::shim::torch {
namespace {

constinit const char* (*name_of)(const RecordFunction*) = nullptr;
constinit bool (*is_async)(const RecordFunction*) = nullptr;

// Which words of a RecordFunction hold its node's key. Zero where they were not found.
struct KeyWords {
  bool sought;
  uint8_t sequence;
  uint16_t thread;
};
constinit std::atomic<KeyWords> key_words = KeyWords{};

// No symbol gives these members, and they move with the string ABI and the version. So they are
// found from the name, which they follow:
//   variant<string, ...> name; int64 sequence; ArrayRef inputs;
//   unordered_map keyword_inputs (from 2.4); vector outputs; uint64 thread
// Should that order change, the words that are read match no node that was made.
KeyWords FindKeyWords(const uint64_t* words, std::string_view name) {
  constexpr size_t kLastNameWord = 24;
  for (size_t at = 0; at <= kLastNameWord; ++at) {
    if (words[at] != reinterpret_cast<uintptr_t>(name.data())) continue;
    const bool string_holds_length = words[at + 1] == name.size();
    const size_t sequence = at + (string_holds_length ? 5 : 2);
    const bool has_map = words[sequence + 4] == 1;  // An empty map has one bucket.
    return {true, static_cast<uint8_t>(sequence),
            static_cast<uint16_t>(sequence + (has_map ? 13 : 6))};
  }
  return {true, 0, 0};
}

NodeKey KeyOf(const RecordFunction* function, std::string_view name) {
  const auto* const words = reinterpret_cast<const uint64_t*>(function);
  KeyWords at = key_words.load(std::memory_order_relaxed);
  if (!at.sought) [[unlikely]] {
    at = FindKeyWords(words, name);
    key_words.store(at, std::memory_order_relaxed);
  }
  if (at.sequence == 0) return {format::kUnknown, format::kUnknown};
  return {words[at.thread], words[at.sequence]};
}

UniquePointer StartNode(const RecordFunction* function) {
  if (recorder::Active()) {
    const std::string_view name = name_of(function);
    OnNodeStart(name, KeyOf(function, name));
  }
  return {};
}

// Only the operator that the program or a node calls, not those that it calls in turn.
constinit thread_local const RecordFunction* running_operator = nullptr;

// An asynchronous one, such as a collective's, does not enclose what its thread does next.
UniquePointer StartOperator(const RecordFunction* function) {
  if (running_operator == nullptr && recorder::Active() && !is_async(function)) {
    if (const std::string_view name = name_of(function); IsOperatorName(name)) {
      FollowGraphTask();
      if (OpenScope(function, name, format::ScopeSource::kOperator)) running_operator = function;
    }
  }
  return {};
}

void EndOperator(const RecordFunction* function, void* /*context*/) {
  if (function != running_operator) return;
  running_operator = nullptr;
  CloseScope(function);
}

// PyTorch takes a callback by value. With zeros after ours, a larger one gets no stray bytes, and
// with its address in the first register, neither does one that has come to be passed by address.
struct PaddedCallback {
  RecordFunctionCallback callback;
  uint64_t zeros[27] = {};
};
using AddCallback = uint64_t (*)(const PaddedCallback*, PaddedCallback);

constinit AddCallback add_global_callback = nullptr;
constinit void (*remove_callback)(uint64_t handle) = nullptr;
constinit std::atomic<uint64_t> node_callback = 0;  // Its handle.

uint64_t Add(AddCallback add, size_t scope, RecordFunctionCallback callback) {
  callback.scopes[scope] = true;
  const PaddedCallback padded{callback};
  return add(&padded, padded);
}

uint64_t AddNodeCallback(AddCallback add) {
  return Add(add, RecordFunctionCallback::kBackwardScope, {.start = StartNode});
}

// Registers the callback for this thread alone, runs nothing, and asks which functions PyTorch
// would call. With our layout that is our function, in its scope and in no other.
bool CallbacksHaveOurLayout() {
  AddCallback add_for_thread = nullptr;
  Returned<64> (*callbacks_of)(uint8_t scope) = nullptr;
  if (!Find(add_for_thread, kTorchCpu,
            "_ZN2at22addThreadLocalCallbackENS_22RecordFunctionCallbackE") ||
      !Find(callbacks_of, kTorchCpu, "_ZN2at16getStepCallbacksENS_11RecordScopeE")) {
    return false;
  }
  const auto would_call = [&](uint8_t scope) {
    // PyTorch fills in only a part, and on the stack the rest could be an earlier answer.
    alignas(16) static constinit void* room[RecordFunctionCallback::kUserScope + 1][64] = {};
    const auto& found = *new (static_cast<void*>(room[scope])) Returned<64>(callbacks_of(scope));
    void* const pair[] = {reinterpret_cast<void*>(StartNode), nullptr};
    return !std::ranges::search(found.words, pair).empty();
  };
  const uint64_t handle = AddNodeCallback(add_for_thread);
  const bool fits = would_call(RecordFunctionCallback::kBackwardScope) &&
                    !would_call(RecordFunctionCallback::kOperatorScope) &&
                    !would_call(RecordFunctionCallback::kUserScope);
  remove_callback(handle);
  return fits;
}

}  // namespace

[[gnu::visibility("default")]] bool HasGlobalCallbacks() asm(VRAMSHIM_HAS_CALLBACKS);

// Whoever asks gets the answer that they would get without the shim.
bool HasGlobalCallbacks() {
  static constinit Real<decltype(HasGlobalCallbacks)> real(kTorchCpu, VRAMSHIM_HAS_CALLBACKS);
  const uint64_t ours = node_callback.exchange(0);
  if (ours != 0) remove_callback(ours);
  const bool answer = real.For(__builtin_return_address(0))();
  if (ours != 0) node_callback = AddNodeCallback(add_global_callback);
  return answer;
}

std::string_view WatchPhases(bool is_known_release) {
  if (!GetSettings().phases) return "Switched off by VRAMSHIM_PHASES.";
  AutogradFunctions autograd{};
  if (!Find(add_global_callback, kTorchCpu,
            "_ZN2at17addGlobalCallbackENS_22RecordFunctionCallbackE") ||
      !Find(remove_callback, kTorchCpu, "_ZN2at14removeCallbackEm") ||
      !Find(name_of, kTorchCpu, "_ZNK2at14RecordFunction4nameEv") ||
      !Find(is_async, kTorchCpu, "_ZNK2at14RecordFunction7isAsyncEv") ||
      !Find(autograd.thread_id, kTorchCpu, "_ZN2at14RecordFunction15currentThreadIdEv") ||
      !Find(autograd.graph_task_id, kTorchCpu, "_ZN5torch8autograd25get_current_graph_task_idEv") ||
      !Find(autograd.is_grad_enabled, kC10, "_ZN3c108GradMode10is_enabledEv")) {
    return "This PyTorch does not export its record-function callbacks.";
  }
  if (!is_known_release && !CallbacksHaveOurLayout()) {
    return "This PyTorch lays out its record-function callbacks in a way that is not known.";
  }
  if (!WatchUserScopes()) return "This PyTorch's record_function cannot be followed.";
  WatchAutograd(autograd);
  node_callback = AddNodeCallback(add_global_callback);
  if (GetSettings().operators) {
    Add(add_global_callback, RecordFunctionCallback::kOperatorScope,
        {.start = StartOperator, .end = EndOperator});
  }
  return fact::kLayerOn;
}

}  // namespace vramshim::shim::torch
