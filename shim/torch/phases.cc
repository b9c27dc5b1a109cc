#include "shim/torch/phases.h"

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "recorder/fact_names.h"
#include "recorder/operator_names.h"
#include "recorder/writer.h"
#include "shim/annotations/annotations.h"
#include "shim/system/loader.h"
#include "shim/system/settings.h"
#include "shim/torch/abi.h"
#include "shim/torch/autograd.h"
#include "shim/torch/scopes.h"
#include "shim/torch/watchdog.h"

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

// An asynchronous scope, such as a collective's, does not enclose what its thread does next.
UniquePointer StartUserScope(const RecordFunction* function) {
  if (recorder::Active() && !is_async(function) && !annotations::ObeyCommand(name_of(function))) {
    FollowGraphTask();
    OpenScope(function, name_of(function), format::ScopeSource::kRecordFunction);
  }
  return {};
}

void EndUserScope(const RecordFunction* function, void* /*context*/) {
  CloseScope(function);
  if (WatchdogIsArmed()) WatchdogAfterScope(name_of(function));
}

// Only the operator that the program or a node calls, not those that it calls in turn.
constinit thread_local const RecordFunction* running_operator = nullptr;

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

template <typename Function>
bool Find(Function& function, const char* library, const char* name) {
  function = reinterpret_cast<Function>(FindInLibrary(library, name));
  return function != nullptr;
}

}  // namespace

std::string_view WatchPhases() {
  if (!GetSettings().phases) return "Switched off by VRAMSHIM_PHASES.";
  uint64_t (*add_callback)(RecordFunctionCallback) = nullptr;
  AutogradFunctions autograd{};
  if (!Find(add_callback, kTorchCpu, "_ZN2at17addGlobalCallbackENS_22RecordFunctionCallbackE") ||
      !Find(name_of, kTorchCpu, "_ZNK2at14RecordFunction4nameEv") ||
      !Find(is_async, kTorchCpu, "_ZNK2at14RecordFunction7isAsyncEv") ||
      !Find(autograd.thread_id, kTorchCpu, "_ZN2at14RecordFunction15currentThreadIdEv") ||
      !Find(autograd.graph_task_id, kTorchCpu, "_ZN5torch8autograd25get_current_graph_task_idEv") ||
      !Find(autograd.is_grad_enabled, kC10, "_ZN3c108GradMode10is_enabledEv")) {
    return "This PyTorch does not export its record-function callbacks.";
  }
  WatchAutograd(autograd);

  RecordFunctionCallback nodes{.start = StartNode};
  nodes.scopes[RecordFunctionCallback::kBackwardScope] = true;
  add_callback(nodes);
  RecordFunctionCallback user_scopes{.start = StartUserScope, .end = EndUserScope};
  user_scopes.scopes[RecordFunctionCallback::kUserScope] = true;
  add_callback(user_scopes);
  if (GetSettings().operators) {
    RecordFunctionCallback operators{.start = StartOperator, .end = EndOperator};
    operators.scopes[RecordFunctionCallback::kOperatorScope] = true;
    add_callback(operators);
  }
  return fact::kLayerOn;
}

}  // namespace vramshim::shim::torch
