// The loader's list of objects and its search scopes, read without its locks.
//
// dl_iterate_phdr, dlsym and dladdr all wait for a lock that another thread of the job may hold
// while it waits for this one. threadpoolctl does: its callback runs under the lock of the list
// and needs the GIL. So the list is read as a debugger would read it. An object may be unloaded
// meanwhile, and all that it points to must be read with peek.h.
#pragma once

#include <link.h>

#include <cstdint>

namespace vramshim::shim {

struct ListedObject {
  const link_map* map;  // Null where the C library is not glibc.
  uintptr_t bias;
  const char* path;  // Empty for the program.
  const ElfW(Phdr) * segments;
  uint16_t segment_count;
  bool is_program;
};

// Returns true to end a walk.
using ObjectVisitor = bool (*)(const ListedObject& object, void* data);

// In load order. If another thread unloads the object that the walk has reached, it starts again
// from the program. Returns whether `visit` ended it.
bool WalkLoadersList(ObjectVisitor visit, void* data);

// In the order in which the loader binds the imports of `importer`: the global scope, and then the
// dependencies of each dlopen that brought it in. With no importer, only the first of these.
bool WalkScopesOf(const link_map* importer, ObjectVisitor visit, void* data);

// Fills in `object` if `map` is still on the list.
bool ReadListedObject(const link_map* map, ListedObject& object);

}  // namespace vramshim::shim
