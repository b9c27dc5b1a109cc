// Which of PyTorch's ranges count as operators, for the shim and for imported traces alike.
#pragma once

#include <string_view>

namespace vramshim {

// Autograd's nodes, custom functions and compiled regions come as ranges of the same kind.
constexpr bool IsOperatorName(std::string_view name) {
  return name.starts_with("triton_") ||
         (name.find("::") != name.npos && name.find("autograd::") == name.npos &&
          !name.starts_with("profiler::"));
}

}  // namespace vramshim
