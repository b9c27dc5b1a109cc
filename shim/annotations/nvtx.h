// How NVTX comes to call the shim.
#pragma once

namespace vramshim::shim::annotations {

// What each library's copy of NVTX calls once, with the function that gives its tables.
int InitializeNvtx(const void* (*get_table)(unsigned id));

// For dlsym: that function, if NVTX is asking this library for it. Otherwise null.
void* AnswerNvtxLoader(const void* handle, const char* name);

}  // namespace vramshim::shim::annotations
