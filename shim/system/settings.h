// The VRAMSHIM_* variables.
#pragma once

#include <cstdint>

namespace vramshim::shim {

enum class StackMode : uint8_t { kNone, kPython, kAll };

struct Settings {
  StackMode stacks = StackMode::kPython;
  bool phases = true;
  bool quiet = false;
};

// VRAMSHIM_DISABLE. Cheap, silent, and safe under the loader's lock and before constructors.
bool Disabled();

// Read on first use, with one warning for each bad value. So call it only once the process has
// shown that it uses the GPU.
const Settings& GetSettings();

}  // namespace vramshim::shim
