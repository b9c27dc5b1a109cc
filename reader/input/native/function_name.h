#pragma once

#include <string>
#include <string_view>

namespace vramshim::native {

// A symbol as people say it, such as "Pool<int>::Grow": demangled, and without its result, its
// parameters, its version and the compiler's suffixes.
std::string FunctionName(std::string_view symbol);

}  // namespace vramshim::native
