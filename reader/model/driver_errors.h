// The values of format::DriverFailure::error that mean something to the reader.
#pragma once

#include <cstdint>

namespace vramshim {

// Any other is no sign of a full device. PyTorch, for one, tries handles that a GPU may not have.
inline constexpr uint64_t kOutOfMemoryError = 2;

}  // namespace vramshim
