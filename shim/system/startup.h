// What was true when the process started.
#pragma once

#include <string_view>

namespace vramshim::shim {

struct Startup {
  std::string_view folder;  // Empty if it had been deleted.
  bool has_stderr = false;
};

const Startup& GetStartup();

}  // namespace vramshim::shim
