// Reads the dynamic symbols of loaded ELF objects. Unlike dlsym and dladdr, this takes no lock and
// leaves dlerror alone.
#pragma once

#include <link.h>

#include <cstddef>
#include <cstdint>
#include <optional>

#include "shim/system/loader_list.h"

namespace vramshim::shim {

class LoadedObject {
 public:
  struct Definition {
    void* address = nullptr;
    size_t size = 0;
    bool is_indirect = false;  // `address` is only a function that picks the real one.
  };

  explicit LoadedObject(const ListedObject& listed);
  // The one that holds `address`, which the caller knows to stay loaded.
  static std::optional<LoadedObject> At(const void* address);

  const ListedObject& listed() const { return listed_; }

  // These are safe while another thread unloads the object, and then find nothing.
  bool Contains(const void* address) const;
  bool IsNamed(const char* soname) const;
  // The default version of a function or variable, if an import of `version` would accept it.
  Definition Find(const char* name, const char* version = nullptr) const;

  // These read many symbols in place, so the object must stay loaded.
  const char* NameAt(const void* address) const;  // Empty if no symbol starts there.
  bool Imports(const char* name) const { return ImportIndex(name) != 0; }
  const char* ImportedVersion(const char* name) const;  // Null if it asks for none.

 private:
  uintptr_t Offset(const void* address) const {
    return reinterpret_cast<uintptr_t>(address) - listed_.bias;
  }
  bool Spans(const void* address) const { return Offset(address) - start_ < end_ - start_; }
  void ReadDynamicSection(const ElfW(Dyn) * entries, size_t count);
  bool Defines(uint32_t index, const char* name) const;
  uint32_t FindIndex(const char* name) const;
  uint32_t ImportIndex(const char* name) const;
  uint32_t SymbolCount() const;
  const char* VersionOf(uint32_t index) const;

  ListedObject listed_;
  uintptr_t start_ = 0;  // Before the bias is added.
  uintptr_t end_ = 0;
  const char* strings_ = nullptr;
  const ElfW(Sym) * symbols_ = nullptr;
  const uint32_t* gnu_hash_ = nullptr;
  const uint32_t* sysv_hash_ = nullptr;
  const uint16_t* versions_ = nullptr;
  const ElfW(Verdef) * defined_versions_ = nullptr;
  const ElfW(Verneed) * needed_versions_ = nullptr;
  uint64_t soname_offset_ = 0;
};

// As WalkLoadersList, until `visit` returns true.
template <typename Visit>
bool VisitLoadedObjects(Visit visit) {
  return WalkLoadersList(
      [](const ListedObject& object, void* data) -> bool {
        return (*static_cast<Visit*>(data))(LoadedObject(object));
      },
      &visit);
}

// As WalkScopesOf.
template <typename Visit>
bool VisitScopesOf(const link_map* importer, Visit visit) {
  return WalkScopesOf(
      importer,
      [](const ListedObject& object, void* data) -> bool {
        return (*static_cast<Visit*>(data))(LoadedObject(object));
      },
      &visit);
}

}  // namespace vramshim::shim
