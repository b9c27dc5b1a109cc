// What the program said about a block.
#pragma once

#include <optional>
#include <string_view>

#include "reader/input/symbols.h"

namespace vramshim {

// The text lasts as long as the Symbols.
struct Label {
  std::string_view name, shape, dtype;
  std::optional<format::TensorRole> role;
};
Label ReadLabel(const format::BlockLabel& fields, const Symbols& symbols);

}  // namespace vramshim
