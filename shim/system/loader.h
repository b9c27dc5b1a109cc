// Finding other libraries' symbols without going through our own dlsym.
#pragma once

namespace vramshim::shim {

using DlsymFunction = void* (*)(void* handle, const char* name);

// glibc's dlsym, or that of the next preload.
DlsymFunction NextDlsym();

// A symbol of a library that is already loaded, even locally, or null. Takes the loader's lock.
void* FindInLibrary(const char* soname, const char* name);

// What `name` would have meant to the code at `caller` without this library, or null.
void* FindNext(const char* name, const void* caller);

}  // namespace vramshim::shim
