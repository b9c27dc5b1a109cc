#include "shim/system/loader.h"

#include <dlfcn.h>

#include <atomic>
#include <cerrno>
#include <cstdint>
#include <cstring>
#include <initializer_list>

#include "recorder/hash.h"
#include "shim/native/module.h"
#include "shim/system/loaded_object.h"
#include "shim/system/loader_list.h"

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

uint64_t UnloadCount() {
  uint64_t count = 0;
  WalkLoadersList(
      [](dl_phdr_info* info, size_t, void* data) {
        *static_cast<uint64_t*>(data) = info->dlpi_subs;
        return 1;
      },
      &count);
  return count;
}

// Changes when the library at this address is unloaded. Every hooked call asks, so it avoids the
// lock of the loader's list where it can: the job may hold that while it waits for this thread, as
// a dl_iterate_phdr callback that is written in Python does for the GIL.
uint64_t LifeOf(const void* address) {
  if (!native::Module::IsFoundWithoutLock()) return UnloadCount();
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

// The definitions in objects loaded after this one that an import of `version` would accept. If
// the driver loaded us, and not LD_PRELOAD, that is all from the C library on.
struct Candidates {
  LoadedObject::Definition first;
  int count = 0;
};

Candidates FindCandidates(const char* name, const char* version) {
  Candidates candidates;
  bool is_later = false;
  VisitLoadedObjects([&](const LoadedObject& object) {
    if (!is_later) {
      is_later = object.Contains(__ehdr_start) || object.IsNamed("libc.so.6");
      return false;
    }
    if (object.Contains(__ehdr_start)) return false;
    const LoadedObject::Definition found = object.Find(name);
    const bool fits =
        version == nullptr || found.version == nullptr || std::strcmp(version, found.version) == 0;
    if (found.address != nullptr && fits && candidates.count++ == 0) candidates.first = found;
    return false;
  });
  return candidates;
}

// Sanitizers call dlsym before their own strcmp and dl_iterate_phdr work, so dlvsym comes first.
void* FindLibcDlsym() {
  if (dlvsym == nullptr) return FindCandidates("dlsym", nullptr).first.address;
#if defined(__x86_64__)
  return dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
#else
  return dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.17");
#endif
}

template <typename Search>
DlsymFunction FindOnce(std::atomic<void*>& known, Search search) {
  if (known.load(std::memory_order_relaxed) == nullptr) {
    const int saved_errno = errno;
    known.store(search(), std::memory_order_relaxed);
    errno = saved_errno;
  }
  return reinterpret_cast<DlsymFunction>(known.load(std::memory_order_relaxed));
}

DlsymFunction LibcDlsym() {
  static constinit std::atomic<void*> known;
  return FindOnce(known, FindLibcDlsym);
}

// The strings last as long as the caller's object does, and it is running.
struct Importer {
  const char* path = "";
  const char* version = nullptr;
};

Importer FindImporter(const char* name, const void* caller) {
  Importer importer;
  VisitLoadedObjects([&](const LoadedObject& object) {
    if (!object.Contains(caller)) return false;
    importer = {object.path(), object.ImportedVersion(name)};
    return true;
  });
  return importer;
}

// As the loader binds an import: a definition with no version fits any.
void* Bind(void* handle, const char* name, const char* version) {
  void* const found = LibcDlsym()(handle, name);
  if (found == nullptr || version == nullptr || dlvsym == nullptr) return found;
  bool has_version = false;
  VisitLoadedObjects([&](const LoadedObject& object) {
    if (!object.Contains(found)) return false;
    has_version = object.Find(name).version != nullptr;
    return true;
  });
  return has_version ? dlvsym(handle, name, version) : found;
}

// The global scope, and then the importer's own dependencies. Leaves no dlerror.
void* AskLoader(const char* name, const Importer& importer) {
  void* found = Bind(RTLD_NEXT, name, importer.version);
  if (found == nullptr && *importer.path != '\0') {
    if (void* const handle = dlopen(importer.path, RTLD_LAZY | RTLD_NOLOAD)) {
      found = Bind(handle, name, importer.version);
      dlclose(handle);
    }
  }
  dlerror();
  return IsInThisLibrary(found) ? nullptr : found;
}

// Whether dlsym(RTLD_NEXT, name) from `caller` gets as far as this library.
bool NextReachesThisLibrary(const char* name, const void* caller) {
  bool is_past_caller = false;
  bool reaches = false;
  VisitLoadedObjects([&](const LoadedObject& object) {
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
  return FindOnce(known, [] { return LibcDlsym()(RTLD_NEXT, "dlsym"); });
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
    return found.is_indirect ? nullptr : found.address;
  });
}

void* FindNext(const char* name, const void* caller) {
  return Remembered(name, HashMix(LifeOf(caller), reinterpret_cast<uint64_t>(caller)), [&] {
    const Importer importer = FindImporter(name, caller);
    Candidates candidates = FindCandidates(name, importer.version);
    if (candidates.count == 0) candidates = FindCandidates(name, nullptr);
    if (candidates.count > 1 || candidates.first.is_indirect) {
      if (void* const found = AskLoader(name, importer)) return found;
    }
    // After a tail call `caller` is not the importer, and may see no definition at all.
    return candidates.first.is_indirect ? nullptr : candidates.first.address;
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
      const Importer importer{handle == RTLD_DEFAULT ? FindImporter(name, caller).path : ""};
      *found = AskLoader(name, importer);
      if (*found == nullptr) LibcDlsym()(RTLD_NEXT, name);  // Fails again, and so sets dlerror.
    }
  }
  errno = saved_errno;
  return is_answered;
}

}  // namespace vramshim::shim
