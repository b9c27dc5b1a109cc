#include <optional>
#include <string>

#include "tests/promises/programs/later_torch/allocator.h"

namespace at {

enum class RecordScope : uint8_t {};

struct RecordFunction {
  explicit RecordFunction(RecordScope scope);
  ~RecordFunction();
  void end();
  const char* name() const;
  bool isAsync() const;
  static uint64_t currentThreadId();
};
RecordFunction::RecordFunction(RecordScope /*scope*/) {}
RecordFunction::~RecordFunction() { end(); }
void RecordFunction::end() {}
const char* RecordFunction::name() const { return ""; }
bool RecordFunction::isAsync() const { return false; }
uint64_t RecordFunction::currentThreadId() { return 1; }

struct RecordFunctionCallback {
  void* words[6];
};
struct StepCallbacks {
  void* words[14];
};

namespace {
RecordFunctionCallback thread_callback;
int global_callbacks = 0;
}  // namespace

uint64_t addGlobalCallback(RecordFunctionCallback /*callback*/) { return ++global_callbacks; }

uint64_t addThreadLocalCallback(RecordFunctionCallback callback) {
  thread_callback = callback;
  return 100;
}

void removeCallback(uint64_t /*handle*/) { thread_callback = {}; }

// In the changed layout, one more word comes before the scopes.
StepCallbacks getStepCallbacks(RecordScope scope) {
  const void* const scopes = &thread_callback.words[HasChanged("callbacks") ? 4 : 3];
  if (!static_cast<const bool*>(scopes)[static_cast<int>(scope)]) return {};
  return {{nullptr, nullptr, thread_callback.words[0], thread_callback.words[1]}};
}

}  // namespace at

namespace torch::autograd {

int get_current_graph_task_id() { return -1; }

namespace profiler {
void record_function_enter_new(const std::string&, const std::optional<std::string>&) {}
}  // namespace profiler

}  // namespace torch::autograd

int CountGlobalCallbacks() { return at::global_callbacks; }
