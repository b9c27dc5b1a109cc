#include "shim/native/stack.h"

#include <atomic>
#include <cerrno>
#include <span>

#include "recorder/definitions.h"
#include "recorder/fact_names.h"
#include "recorder/hash.h"
#include "shim/native/module_definition.h"
#include "shim/native/unwinder.h"
#include "shim/python/interpreter.h"
#include "shim/python/stack.h"
#include "shim/system/loader.h"
#include "shim/system/session.h"

namespace vramshim::shim::native {
namespace {

constexpr size_t kMaxDepth = 128;
constexpr uint64_t kStackSeed = 0x6e61746976650000;

// An address in the interpreter, if this thread is running Python code, and otherwise zero.
uintptr_t RunningInterpreter() {
  if (python::TopFrame() == nullptr) return 0;
  return reinterpret_cast<uintptr_t>(
      python::interpreter.this_thread_state.load(std::memory_order_relaxed));
}

[[gnu::noinline]] format::Id Define(format::Id parent, std::span<const uintptr_t> calls) {
  std::optional<Module> module;
  for (size_t depth = calls.size(); depth-- > 0;) {
    if (!module || !module->Contains(calls[depth])) module = Module::At(calls[depth]);
    const format::Id module_id = module ? DefineModule(*module) : 0;
    if (module_id == 0) return 0;
    parent = recorder::Intern(format::NativeFrame{
        .parent = parent, .module = module_id, .address = calls[depth] - module->bias()});
    if (parent == 0) return 0;
  }
  return parent;
}

format::Id Capture(format::Id parent) {
  const uintptr_t interpreter = RunningInterpreter();
  uintptr_t calls[kMaxDepth];
  size_t depth = 0;
  uint64_t hash = HashMix(kStackSeed, parent);
  Unwinder unwinder;
  // Our own frames count too, so that wrong unwind information cannot make a loop of them.
  for (size_t steps = 0; steps < kMaxDepth && unwinder.Step(); ++steps) {
    if (unwinder.module().Contains(interpreter)) break;
    if (IsInThisLibrary(reinterpret_cast<const void*>(unwinder.instruction()))) continue;
    calls[depth++] = unwinder.instruction();
    hash = HashMix(hash, unwinder.module().key() + unwinder.instruction());
  }
  if (depth == 0) return parent;
  if (const format::Id known = recorder::Lookup(hash); known != 0) return known;
  const format::Id id = Define(parent, {calls, depth});
  if (id == 0) return parent;
  recorder::Remember(hash, id);
  return id;
}

}  // namespace

format::Id CaptureStack(format::Id parent) {
  if (!kCanUnwind) {
    static constinit std::atomic<bool> is_said = false;
    if (!is_said.exchange(true)) {
      OnRecordingStart([] {
        recorder::WriteFact(fact::kLayer, "native_stacks", "Only x86-64 stacks can be unwound.");
      });
    }
    return parent;
  }
  const int saved_errno = errno;
  const format::Id id = Capture(parent);
  errno = saved_errno;
  return id;
}

}  // namespace vramshim::shim::native
