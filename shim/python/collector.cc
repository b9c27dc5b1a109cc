// Uses gc.callbacks and the stable ABI only, since the collector's own state moves even between
// patch releases.
#include "shim/python/collector.h"

#include <sys/types.h>

#include "recorder/fact_names.h"
#include "recorder/writer.h"
#include "shim/python/interpreter.h"
#include "shim/system/session.h"

namespace vramshim::shim::python {

constinit thread_local bool in_collector = false;

namespace {

struct MethodDefinition {
  const char* name;
  Object (*function)(Object self, Object arguments);
  int flags;
  const char* help;
};

struct Api {
  Object none;
  int (*is_initialized)();
  int (*add_pending_call)(int (*)(void*), void*);
  Object (*modules)();
  Object (*dictionary_item)(Object, const char*);
  Object (*attribute)(Object, const char*);
  Object (*tuple_item)(Object, ssize_t);
  int (*compare)(Object, const char*);
  Object (*new_function)(MethodDefinition*, Object self, Object module);
  int (*append)(Object, Object);
  void (*keep)(Object);
  void (*release)(Object);
  void (*clear_error)();
};
constinit Api api = {};

Object OnCollection(Object /*self*/, Object arguments) {
  const Object phase = api.tuple_item(arguments, 0);
  if (phase == nullptr) return nullptr;
  in_collector = api.compare(phase, "start") == 0;
  api.keep(api.none);
  return api.none;
}

constexpr int kTakesTuple = 1;
constinit MethodDefinition callback = {"vramshim_collector", OnCollection, kTakesTuple,
                                       "Tells vramshim which frees are the collector's."};

void Describe() { recorder::WriteFact(fact::kLayer, "collector", fact::kLayerOn); }

// Runs with the GIL. It imports nothing, as it may have interrupted an import; PyTorch imports gc.
int AddCallback(void* /*argument*/) {
  const Object module = api.dictionary_item(api.modules(), "gc");
  const Object callbacks = module != nullptr ? api.attribute(module, "callbacks") : nullptr;
  const Object function =
      callbacks != nullptr ? api.new_function(&callback, nullptr, nullptr) : nullptr;
  if (function != nullptr && api.append(callbacks, function) == 0) OnRecordingStart(Describe);
  api.clear_error();
  api.release(function);
  api.release(callbacks);
  return 0;
}

template <typename Pointer>
bool Find(Pointer& pointer, const char* name) {
  pointer = FindGlobal<Pointer>(name);
  return pointer != nullptr;
}

}  // namespace

void WatchCollector() {
  if (Find(api.is_initialized, "Py_IsInitialized") && Find(api.none, "_Py_NoneStruct") &&
      Find(api.add_pending_call, "Py_AddPendingCall") &&
      Find(api.modules, "PyImport_GetModuleDict") &&
      Find(api.dictionary_item, "PyDict_GetItemString") &&
      Find(api.attribute, "PyObject_GetAttrString") && Find(api.tuple_item, "PyTuple_GetItem") &&
      Find(api.compare, "PyUnicode_CompareWithASCIIString") &&
      Find(api.new_function, "PyCFunction_NewEx") && Find(api.append, "PyList_Append") &&
      Find(api.keep, "Py_IncRef") && Find(api.release, "Py_DecRef") &&
      Find(api.clear_error, "PyErr_Clear") && api.is_initialized() != 0) {
    api.add_pending_call(AddCallback, nullptr);
  }
}

}  // namespace vramshim::shim::python
