#include "shim/python/interpreter.h"

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <string_view>

#include "common/settings.h"
#include "recorder/fact_names.h"
#include "recorder/writer.h"
#include "shim/system/session.h"

namespace vramshim::shim::python {

constinit Interpreter interpreter = {};

namespace {

using Dealloc = void (*)(Object);

constinit std::atomic<const char*> version_text = nullptr;
constinit std::atomic<const char*> layer_status = nullptr;
constinit std::atomic<Dealloc> real_code_dealloc = nullptr;

void CountCodeDeath(Object code) {
  DeathsAt(code).fetch_add(1, std::memory_order_relaxed);
  real_code_dealloc.load(std::memory_order_acquire)(code);
}

// One pointer store, so it needs no GIL. A death that it just misses is of code we never saw.
void WatchCodeDeaths(char* code_type) {
  const std::atomic_ref slot(*reinterpret_cast<Dealloc*>(code_type + kTypeDealloc));
  Dealloc none = nullptr;
  if (real_code_dealloc.compare_exchange_strong(none, slot.load())) slot.store(CountCodeDeath);
}

// Returns the value of the layer's fact. Threads that race here store equal values.
const char* EnableStacks(const char* version) {
  if (GetSettings().stacks == StackMode::kNone) return "Switched off by VRAMSHIM_STACKS=none.";
  if (std::strstr(version, "free-threading") != nullptr) {
    return "The frames of a free-threaded Python cannot be read.";
  }
  const auto minor = std::strncmp(version, "3.", 2) == 0
                         ? static_cast<int>(std::strtol(version + 2, nullptr, 10))
                         : 0;
  if (minor < kOldestMinor || minor > kNewestMinor) {
    return "Only the frames of Python 3.9 to 3.15 can be read.";
  }
  auto* const code_type = FindGlobal<char*>("PyCode_Type");
  const auto this_thread_state = FindGlobal<Object (*)()>("PyGILState_GetThisThreadState");
  const auto is_finalizing =
      FindGlobal<int (*)()>(minor < 13 ? "_Py_IsFinalizing" : "Py_IsFinalizing");
  if (code_type == nullptr || this_thread_state == nullptr || is_finalizing == nullptr ||
      !HasLayout(code_type, LayoutOf(minor))) {
    return "This build of Python does not have the usual layout.";
  }
  if (minor < 12) WatchCodeDeaths(code_type);
  interpreter.code_type = code_type;
  interpreter.this_thread_state = this_thread_state;
  interpreter.is_finalizing = is_finalizing;
  interpreter.minor = minor;
  return fact::kLayerOn.data();
}

void Describe() {
  const char* const version = version_text;
  recorder::WriteFact(fact::kVersion, "python", {version, std::strcspn(version, " ")});
  recorder::WriteFact(fact::kLayer, "python_stacks", layer_status.load());
}

}  // namespace

void FindInterpreter() {
  if (layer_status != nullptr) return;
  const int saved_errno = errno;
  if (const auto get_version = FindGlobal<const char* (*)()>("Py_GetVersion")) {
    version_text = get_version();
    if (layer_status.exchange(EnableStacks(version_text)) == nullptr) OnRecordingStart(Describe);
  }
  int not_sought = kNotSought;
  interpreter.minor.compare_exchange_strong(not_sought, kUnreadable);
  errno = saved_errno;
}

}  // namespace vramshim::shim::python
