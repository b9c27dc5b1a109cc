#include "shim/torch/user_scopes.h"

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <utility>

#include "recorder/writer.h"
#include "shim/annotations/annotations.h"
#include "shim/torch/abi.h"
#include "shim/torch/autograd.h"
#include "shim/torch/real.h"
#include "shim/torch/scopes.h"
#include "shim/torch/watchdog.h"

// record_function_enter_new(const string& name, const optional<string>& arguments), in both of
// libstdc++'s ABIs, and with the optional that PyTorch had of its own before 2.2.
#define VRAMSHIM_ENTER "_ZN5torch8autograd8profiler25record_function_enter_newE"
#define VRAMSHIM_ENTER_NEW_ABI VRAMSHIM_ENTER VRAMSHIM_STRING "RKSt8optionalIS7_E"
#define VRAMSHIM_ENTER_OLD_ABI VRAMSHIM_ENTER VRAMSHIM_OLD_STRING "RKSt8optionalISsE"
#define VRAMSHIM_ENTER_C10_NEW_ABI VRAMSHIM_ENTER VRAMSHIM_STRING "RKN3c108optionalIS7_EE"
#define VRAMSHIM_ENTER_C10_OLD_ABI VRAMSHIM_ENTER VRAMSHIM_OLD_STRING "RKN3c108optionalISsEE"
#define VRAMSHIM_CONSTRUCT "_ZN2at14RecordFunctionC1ENS_11RecordScopeE"
#define VRAMSHIM_END "_ZN2at14RecordFunction3endEv"

namespace vramshim::shim::torch {

#pragma GCC visibility push(default)
UniquePointer EnterNewAbi(const StdString&, const void*) asm(VRAMSHIM_ENTER_NEW_ABI);
UniquePointer EnterOldAbi(const StdString&, const void*) asm(VRAMSHIM_ENTER_OLD_ABI);
UniquePointer EnterC10NewAbi(const StdString&, const void*) asm(VRAMSHIM_ENTER_C10_NEW_ABI);
UniquePointer EnterC10OldAbi(const StdString&, const void*) asm(VRAMSHIM_ENTER_C10_OLD_ABI);
void Construct(RecordFunction* function, uint8_t scope) asm(VRAMSHIM_CONSTRUCT);
void End(RecordFunction* function) asm(VRAMSHIM_END);
#pragma GCC visibility pop

namespace {

using Enter = decltype(EnterNewAbi);
constexpr const char* kEnterNames[] = {VRAMSHIM_ENTER_NEW_ABI, VRAMSHIM_ENTER_OLD_ABI,
                                       VRAMSHIM_ENTER_C10_NEW_ABI, VRAMSHIM_ENTER_C10_OLD_ABI};
constinit Real<decltype(Construct)> construct(kTorchCpu, VRAMSHIM_CONSTRUCT);
constinit Real<decltype(End)> end(kTorchCpu, VRAMSHIM_END);

constinit std::atomic<bool> is_watching = false;
constinit std::atomic<bool> has_seen_end = false;

// The name of the range that this thread is entering, until PyTorch makes its RecordFunction.
constinit thread_local const char* entering = nullptr;

template <int kForm>
UniquePointer EnterRange(const StdString& name, const void* arguments, const void* caller) {
  static constinit Real<Enter> real(kTorchCpu, kEnterNames[kForm]);
  if (is_watching.load(std::memory_order_relaxed) && recorder::Active()) entering = name.characters;
  struct Leave {
    ~Leave() { entering = nullptr; }
  } leave;
  return real.For(caller)(name, arguments);
}

// A RecordFunction that was never started does nothing but call end() as it goes.
bool DestructorReachesEnd() {
  decltype(Construct)* make = nullptr;
  void (*destroy)(RecordFunction*) = nullptr;
  if (!Find(make, kTorchCpu, VRAMSHIM_CONSTRUCT) ||
      !Find(destroy, kTorchCpu, "_ZN2at14RecordFunctionD1Ev")) {
    return false;
  }
  alignas(16) static constinit char room[8192];  // Twenty times what it has ever needed.
  auto* const function = reinterpret_cast<RecordFunction*>(room);
  make(function, RecordFunctionCallback::kUserScope);
  destroy(function);
  return has_seen_end;
}

}  // namespace

bool WatchUserScopes() {
  const auto is_there = [](const char* name) { return FindInLibrary(kTorchCpu, name) != nullptr; };
  is_watching = std::ranges::any_of(kEnterNames, is_there) && DestructorReachesEnd();
  return is_watching;
}

UniquePointer EnterNewAbi(const StdString& name, const void* arguments) {
  return EnterRange<0>(name, arguments, __builtin_return_address(0));
}

UniquePointer EnterOldAbi(const StdString& name, const void* arguments) {
  return EnterRange<1>(name, arguments, __builtin_return_address(0));
}

UniquePointer EnterC10NewAbi(const StdString& name, const void* arguments) {
  return EnterRange<2>(name, arguments, __builtin_return_address(0));
}

UniquePointer EnterC10OldAbi(const StdString& name, const void* arguments) {
  return EnterRange<3>(name, arguments, __builtin_return_address(0));
}

void Construct(RecordFunction* function, uint8_t scope) {
  if (const char* const name = std::exchange(entering, nullptr);
      name != nullptr && !annotations::ObeyCommand(name)) {
    FollowGraphTask();
    OpenScope(function, name, format::ScopeSource::kRecordFunction);
  }
  construct.For(__builtin_return_address(0))(function, scope);
}

// Every RecordFunction comes here, a range's both when it is left and when it is destroyed.
void End(RecordFunction* function) {
  end.For(__builtin_return_address(0))(function);
  if (!is_watching.load(std::memory_order_relaxed)) {
    if (!has_seen_end.load(std::memory_order_relaxed)) has_seen_end = true;
  } else if (CloseScope(function) == Closed::kOptimizerCall && WatchdogIsArmed()) {
    WatchdogAfterOptimizerCall();
  }
}

}  // namespace vramshim::shim::torch
