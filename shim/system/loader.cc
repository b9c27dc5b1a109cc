#include "shim/system/loader.h"

#include <dlfcn.h>
#include <sys/auxv.h>

#include <atomic>
#include <cerrno>
#include <cstdint>
#include <initializer_list>
#include <optional>

#include "recorder/hash.h"
#include "shim/native/module.h"
#include "shim/system/loaded_object.h"

// NOLINTBEGIN: the linker names these, the two ends of this library.
extern "C" [[gnu::visibility("hidden")]] const char __ehdr_start[], _end[];
// NOLINTEND

namespace vramshim::shim {
namespace {

// `check` is the key XOR the other two, so that a torn answer matches nothing.
struct Answer {
  std::atomic<uint64_t> check;
  std::atomic<void*> address;
  std::atomic<uint64_t> life;
};
constexpr size_t kAnswerCount = 512;
constinit Answer answers[kAnswerCount];

// Changes when the library at this address is unloaded.
uint64_t LifeOf(const void* address) {
  const auto module = native::Module::At(reinterpret_cast<uintptr_t>(address));
  return module ? module->key() : 0;
}

template <typename Search>
void* Remembered(const char* name, uint64_t scope, Search search) {
  const uint64_t key = HashMix(HashText(name), scope);
  // A second place, so that two calls that a job makes all the time do not evict each other.
  Answer& first = answers[key % kAnswerCount];
  Answer& second = answers[(key >> 32) % kAnswerCount];
  for (const Answer* const answer : {&first, &second}) {
    void* const known = answer->address.load(std::memory_order_relaxed);
    const uint64_t life = answer->life.load(std::memory_order_relaxed);
    const uint64_t check = answer->check.load(std::memory_order_relaxed);
    if ((check ^ reinterpret_cast<uint64_t>(known) ^ life) == key && LifeOf(known) == life) {
      return known;
    }
  }
  const int saved_errno = errno;
  void* const address = search();
  errno = saved_errno;
  if (address == nullptr) return nullptr;
  const uint64_t life = LifeOf(address);
  for (Answer* const answer : {&first, &second}) {
    answer->life.store(life, std::memory_order_relaxed);
    answer->address.store(address, std::memory_order_relaxed);
    answer->check.store(key ^ reinterpret_cast<uint64_t>(address) ^ life,
                        std::memory_order_relaxed);
  }
  return address;
}

void* Resolve(const LoadedObject::Definition& definition) {
  if (!definition.is_indirect) return definition.address;
  return reinterpret_cast<void* (*)(uint64_t)>(definition.address)(getauxval(AT_HWCAP));
}

// A visitor that stops at the first definition past this library. If the driver loaded us, and not
// LD_PRELOAD, that is from the C library on.
struct NextDefinition {
  const char* name;
  const char* version;
  void** found;
  bool is_past = false;

  bool operator()(const LoadedObject& object) {
    if (object.listed().is_program) is_past = false;
    if (object.Contains(__ehdr_start)) {
      is_past = true;
      return false;
    }
    is_past = is_past || object.IsNamed("libc.so.6");
    if (is_past) *found = Resolve(object.Find(name, version));
    return *found != nullptr;
  }
};

void* FindInLoadOrder(const char* name, const char* version) {
  void* found = nullptr;
  VisitLoadedObjects(NextDefinition{name, version, &found});
  return found;
}

// As the loader would have bound an import of `importer`, had this library not been there.
void* FindInScopes(const char* name, const char* version,
                   const std::optional<LoadedObject>& importer) {
  void* found = nullptr;
  VisitScopesOf(importer ? importer->listed().map : nullptr, NextDefinition{name, version, &found});
  return found;
}

// Sanitizers call dlsym before their own strcmp and dl_iterate_phdr work, so dlvsym comes first.
void* FindLibcDlsym() {
  if (dlvsym == nullptr) return FindInLoadOrder("dlsym", nullptr);
#if defined(__x86_64__)
  return dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
#else
  return dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.17");
#endif
}

template <typename Function, typename Search>
Function FindOnce(std::atomic<void*>& known, Search search) {
  if (known.load(std::memory_order_relaxed) == nullptr) {
    const int saved_errno = errno;
    known.store(search(), std::memory_order_relaxed);
    errno = saved_errno;
  }
  return reinterpret_cast<Function>(known.load(std::memory_order_relaxed));
}

DlsymFunction LibcDlsym() {
  static constinit std::atomic<void*> known;
  return FindOnce<DlsymFunction>(known, FindLibcDlsym);
}

// Whether dlsym(RTLD_NEXT, name) from `caller` gets as far as this library.
bool NextReachesThisLibrary(const char* name, const void* caller) {
  bool is_past_caller = false;
  bool reaches = false;
  VisitLoadedObjects([&](const LoadedObject& object) {
    if (object.listed().is_program) is_past_caller = false;
    if (object.Contains(__ehdr_start)) {
      reaches = is_past_caller;
      return true;
    }
    if (is_past_caller) return object.Find(name).address != nullptr;
    is_past_caller = object.Contains(caller);
    return false;
  });
  return reaches;
}

}  // namespace

DlsymFunction NextDlsym() {
  static constinit std::atomic<void*> known;
  return FindOnce<DlsymFunction>(known, [] { return LibcDlsym()(RTLD_NEXT, "dlsym"); });
}

DlopenFunction NextDlopen() {
  static constinit std::atomic<void*> known;
  return FindOnce<DlopenFunction>(known, [] { return LibcDlsym()(RTLD_NEXT, "dlopen"); });
}

bool IsInThisLibrary(const void* address) {
  const auto at = reinterpret_cast<uintptr_t>(address);
  return at >= reinterpret_cast<uintptr_t>(__ehdr_start) && at < reinterpret_cast<uintptr_t>(_end);
}

void* FindInLibrary(const char* soname, const char* name) {
  return Remembered(name, HashText(soname), [&] {
    LoadedObject::Definition found;
    VisitLoadedObjects([&](const LoadedObject& object) {
      if (!object.IsNamed(soname)) return false;
      found = object.Find(name);
      return true;
    });
    return Resolve(found);
  });
}

void* FindNext(const char* name, const void* caller) {
  return Remembered(name, HashMix(LifeOf(caller), reinterpret_cast<uint64_t>(caller)), [&] {
    const std::optional<LoadedObject> importer = LoadedObject::At(caller);
    const char* const version = importer ? importer->ImportedVersion(name) : nullptr;
    void* found = FindInScopes(name, version, importer);
    // After a tail call `caller` is not the importer, and may see no definition at all.
    if (found == nullptr) found = FindInLoadOrder(name, version);
    if (found == nullptr && version != nullptr) found = FindInLoadOrder(name, nullptr);
    return found;
  });
}

bool LookUpPastThisLibrary(void* handle, const char* name, const void* caller, void** found) {
  const int saved_errno = errno;
  bool is_answered = true;
  if (handle == RTLD_NEXT) {
    is_answered = NextReachesThisLibrary(name, caller);
    if (is_answered) *found = LibcDlsym()(RTLD_NEXT, name);
  } else {
    *found = NextDlsym()(handle, name);
    if (*found == nullptr ? handle == RTLD_DEFAULT : IsInThisLibrary(*found)) {
      const void* const importer = handle == RTLD_DEFAULT ? caller : __ehdr_start;
      *found = FindInScopes(name, nullptr, LoadedObject::At(importer));
      dlerror();
      if (*found == nullptr) LibcDlsym()(RTLD_NEXT, name);  // Fails again, and so sets dlerror.
    }
  }
  errno = saved_errno;
  return is_answered;
}

}  // namespace vramshim::shim
