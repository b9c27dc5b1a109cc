// The rows of hooks.inc, for programs that look NCCL's functions up.
#pragma once

namespace vramshim::shim::nccl {

// Answers for dlsym(handle, name) from `caller`. False if the real dlsym should.
bool LookUp(void* handle, const char* name, const void* caller, void** found);

}  // namespace vramshim::shim::nccl
