// Reads the dynamic symbols of loaded ELF objects. Unlike dlsym, this leaves dlerror alone and
// does not wait for another thread's dlopen to run its constructors.
#pragma once

#include <link.h>

#include <cstdint>

#include "shim/system/loader_list.h"

namespace vramshim::shim {

class LoadedObject {
 public:
  struct Definition {
    void* address = nullptr;
    const char* version = nullptr;  // Null if it has none.
    bool is_indirect = false;       // `address` is only a function that picks the real one.
  };

  explicit LoadedObject(const dl_phdr_info& info);

  const char* path() const { return info_.dlpi_name; }  // Empty for the program.
  bool Contains(const void* address) const;
  bool IsNamed(const char* soname) const;

  // The default version of a function or variable.
  Definition Find(const char* name) const;
  // The version at which this object imports `name`, or null.
  const char* ImportedVersion(const char* name) const;

 private:
  bool Defines(uint32_t index, const char* name) const;
  uint32_t FindIndex(const char* name) const;
  const char* VersionOf(uint32_t index) const;

  const dl_phdr_info& info_;
  const char* strings_ = nullptr;
  const ElfW(Sym) * symbols_ = nullptr;
  const uint32_t* gnu_hash_ = nullptr;
  const uint32_t* sysv_hash_ = nullptr;
  const uint16_t* versions_ = nullptr;
  const ElfW(Verdef) * defined_versions_ = nullptr;
  const ElfW(Verneed) * needed_versions_ = nullptr;
  uint64_t soname_offset_ = 0;
};

// In load order, until `visit` returns true. It runs under the lock of the loader's list, so it
// must not call dlopen or dlsym.
template <typename Visit>
void VisitLoadedObjects(Visit visit) {
  WalkLoadersList(
      [](dl_phdr_info* info, size_t, void* data) -> int {
        return (*static_cast<Visit*>(data))(LoadedObject(*info));
      },
      &visit);
}

}  // namespace vramshim::shim
