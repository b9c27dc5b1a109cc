// What cannot wait until the process uses the GPU.
#pragma once

#include <string_view>

namespace vramshim::shim {

// The working folder when the process started. Empty if it had been deleted.
std::string_view StartingFolder();

}  // namespace vramshim::shim
