// Which of a module's children a line of its source calls.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace vramshim {

struct ModuleCall {
  std::span<const std::string_view> lines;  // Of the caller's file.
  size_t line = 0;                          // An index into them.
  std::string_view callee_class;            // Empty if it is unknown.
  bool is_handed_on = false;                // To a function that calls it, such as checkpoint().
};

// "mlp" for `self.mlp(x)`, "layers.*" for `layer(x)` in a loop over `self.layers`, and an empty
// path for `self(x)`. Nothing if the source leaves any doubt.
std::optional<std::string> NameCallee(const ModuleCall& call);

}  // namespace vramshim
