// Facts about what gets past the CUDA hooks. Nothing here starts a recording or changes errno.
#pragma once

#include <cstdint>
#include <string_view>

namespace vramshim::shim::cuda {

// A hooked function was handed out in a form that has no wrapper. Kept until there is a recording.
void NoteUnwrappedSymbol(std::string_view symbol);
void NoteUnwrappedVersion(std::string_view name, int version);
void WriteUnwrapped();

enum class Gap : uint8_t { kRuntimeOnly, kTableFull, kManaged, kArrays, kPoolSize };

// Only the first time.
void WriteGap(Gap gap);

}  // namespace vramshim::shim::cuda
