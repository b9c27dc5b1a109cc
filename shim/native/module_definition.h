// What a reader needs to find a module's file again.
#pragma once

#include "recorder/format.h"
#include "shim/native/module.h"

namespace vramshim::shim::native {

// The id of its format::Module. Zero if that cannot be written. May change errno.
format::Id DefineModule(const Module& module);

}  // namespace vramshim::shim::native
