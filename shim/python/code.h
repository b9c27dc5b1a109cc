// Reading names and line numbers out of code objects, which never change once they run.
#pragma once

#include <cstdint>

#include "recorder/format.h"
#include "shim/python/layout.h"

namespace vramshim::shim::python {

// Interns a str as UTF-8. Zero if it cannot be written.
format::Id InternUnicode(const Layout& layout, Object text);

// The line of the instruction `offset` bytes into the bytecode, or zero if it has none.
uint32_t LineAt(const Layout& layout, Object code, int64_t offset);

}  // namespace vramshim::shim::python
