// Finding other libraries' symbols without going through our own dlsym. Nothing here changes errno.
#pragma once

#include <dlfcn.h>

// musl has neither, and would refuse to start any program if we insisted on them.
#pragma weak dladdr1
#pragma weak dlvsym

namespace vramshim::shim {

using DlsymFunction = void* (*)(void* handle, const char* name);

// The C library's dlsym, or that of the next preload.
DlsymFunction NextDlsym();

bool IsInThisLibrary(const void* address);

// A function or variable that an already loaded library, even a local one, defines itself, or
// null. Leaves dlerror alone.
void* FindInLibrary(const char* soname, const char* name);

// Where a call from `caller` that reached this library's `name` would have gone without it, or
// null if no later library defines it. Only a choice between several takes the loader's lock and
// clears dlerror. An answer is remembered while both libraries stay loaded.
void* FindNext(const char* name, const void* caller);

// What dlsym(handle, name) gives the code at `caller` once this library's own exports are left
// out, with dlerror set to match. False if only the real dlsym can say, and they play no part.
bool LookUpPastThisLibrary(void* handle, const char* name, const void* caller, void** found);

}  // namespace vramshim::shim
