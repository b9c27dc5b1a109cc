#include "shim/variables/objects.h"

#include <bit>
#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "shim/python/interpreter.h"

namespace vramshim::shim::variables {

constinit Api py = {};

namespace {

template <typename Pointer>
bool Find(Pointer& pointer, const char* name) {
  pointer = python::FindGlobal<Pointer>(name);
  return pointer != nullptr;
}

template <typename Entry>
const Entry* FindInTables(Object type, size_t table, std::string_view name) {
  for (; type != nullptr; type = Read(type, kTypeBase)) {
    for (const auto* entry = Read<const Entry*>(type, table);
         entry != nullptr && entry->name != nullptr; ++entry) {
      if (entry->name == name) return entry;
    }
  }
  return nullptr;
}

// Before 3.12 the only call for this is gc.get_objects, which runs the job's audit hooks. Each
// generation is a ring, and a new object comes just before the head of the youngest.
void VisitGenerations(int (*visit)(Object, void*), void* state) {
  constexpr size_t kLinkSize = 16;
  constexpr size_t kGenerationSize = 24;
  constexpr size_t kGenerations = 3;
  const auto next = [](Object link) {
    return std::bit_cast<Object>(Read<uintptr_t>(link, 0) & ~uintptr_t{3});
  };
  const Object newest = py.PyList_New(0);
  if (newest == nullptr) return py.PyErr_Clear();
  const Object youngest = next(newest - kLinkSize);
  py.Py_DecRef(newest);
  const Object end = youngest + (kGenerations * kGenerationSize);
  if (Read(end, 0) != youngest) return;
  for (Object head = youngest; head != end; head += kGenerationSize) {
    for (Object link = next(head); link != head; link = next(link)) {
      if (visit(link + kLinkSize, state) == 0) return;
    }
  }
}

}  // namespace

const char* FindPython() {
  const auto get_version = python::FindGlobal<const char* (*)()>("Py_GetVersion");
  if (get_version == nullptr) return "The program is not written in Python.";
  const char* const version = get_version();
  py.minor = std::strncmp(version, "3.", 2) == 0
                 ? static_cast<int>(std::strtol(version + 2, nullptr, 10))
                 : 0;
  if (py.minor < python::kOldestMinor || py.minor > python::kNewestMinor ||
      std::strstr(version, "free-threading") != nullptr) {
    return "Only the variables of Python 3.9 to 3.15, with the GIL, can be read.";
  }
  py.frames_die_linked = std::strncmp(version, "3.11.0", 6) == 0;
  bool found = Find(py.none, "_Py_NoneStruct") && Find(py.true_value, "_Py_TrueStruct") &&
               (py.minor < 11 || Find(py.bytecode_of, "PyCode_GetCode")) &&
               (py.minor < 12 || Find(py.visit_tracked, "PyUnstable_GC_VisitObjects"));
#define VRAMSHIM_TYPE(name) found = found && Find(py.name, #name);
#define VRAMSHIM_FUNCTION(Result, name, ...) VRAMSHIM_TYPE(name)
  VRAMSHIM_PYTHON_TYPES(VRAMSHIM_TYPE)
  VRAMSHIM_PYTHON_FUNCTIONS(VRAMSHIM_FUNCTION)
#undef VRAMSHIM_TYPE
#undef VRAMSHIM_FUNCTION
  return found && python::HasLayout(py.PyCode_Type, python::LayoutOf(py.minor))
             ? nullptr
             : "This build of Python does not have the usual layout.";
}

Object FindAncestor(Object type, std::string_view name) {
  const Object ancestors = Read(type, kTypeAncestors);
  for (size_t i = 0; i < LengthOf(ancestors); ++i) {
    if (NameOfType(ItemAt(ancestors, i)) == name) return ItemAt(ancestors, i);
  }
  return nullptr;
}

std::string_view TextOf(Object text) {
  // No name is this long, and encoding a text makes a copy of it.
  constexpr size_t kLongest = 4096;
  if (!Is(text, kIsString) || Read<size_t>(text, python::kObjectLength) > kLongest) return {};
  ssize_t size = 0;
  const char* const bytes = py.PyUnicode_AsUTF8AndSize(text, &size);
  if (bytes != nullptr) return {bytes, static_cast<size_t>(size)};
  py.PyErr_Clear();
  return {};
}

void VisitTracked(int (*visit)(Object, void*), void* state) {
  (py.minor < 12 ? VisitGenerations : py.visit_tracked)(visit, state);
}

Object EntryOf(Object dictionary, std::string_view name) {
  Object found = nullptr;
  ForEachEntry(dictionary, [&](Object key, Object value) {
    if (Is(key, kIsString) && Read<size_t>(key, python::kObjectLength) == name.size() &&
        TextOf(key) == name) {
      found = value;
    }
    return found == nullptr;
  });
  return found;
}

Object DictionaryOf(Object object) {
  if (object == nullptr) return nullptr;
  if (Is(object, kIsType)) return Read(object, kTypeDictionary);
  const Object type = TypeOf(object);
  if (py.PyType_IsSubtype(type, py.PyModule_Type) != 0) return py.PyModule_GetDict(object);
  const auto offset = Read<ssize_t>(type, kTypeDictionaryOffset);
  const bool is_managed = py.minor >= 11 && Is(object, kManagesDictionary);
  if (!is_managed && offset >= 0) return offset == 0 ? nullptr : Read(object, offset);
  // This may make the dictionary, as reading __dict__ does. The object keeps it.
  const Object dictionary = py.PyObject_GenericGetDict(object, nullptr);
  if (dictionary == nullptr) py.PyErr_Clear();
  py.Py_DecRef(dictionary);
  return dictionary;
}

Object CallBuiltin(std::string_view module, std::string_view function, Object argument) {
  const Object callable = AttributeOf(ImportedModule(module), function);
  if (callable == nullptr || py.PyType_IsSubtype(TypeOf(callable), py.PyCFunction_Type) == 0) {
    return nullptr;
  }
  const Object result = py.PyObject_CallFunctionObjArgs(callable, argument, nullptr);
  if (result == nullptr) py.PyErr_Clear();
  return result;
}

const Getter* FindGetter(Object type, std::string_view name) {
  return FindInTables<Getter>(type, kTypeGetters, name);
}

const Method* FindMethod(Object type, std::string_view name) {
  return FindInTables<Method>(type, kTypeMethods, name);
}

Temporaries::~Temporaries() {
  for (const Object object : kept_) py.Py_DecRef(object);
}

Object Temporaries::Keep(Object result) {
  if (result == nullptr) {
    py.PyErr_Clear();
    return nullptr;
  }
  if (result == py.none) {
    py.Py_DecRef(result);
    return nullptr;
  }
  return kept_.Push(result) ? result : nullptr;
}

Aside::Aside() : errno_(errno) { py.PyErr_Fetch(&type_, &value_, &traceback_); }

Aside::~Aside() {
  py.PyErr_Restore(type_, value_, traceback_);
  errno = errno_;
}

}  // namespace vramshim::shim::variables
