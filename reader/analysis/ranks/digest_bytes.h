// A digest as bytes, which carry it out of a thread's own Symbols, and into the cache.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "reader/analysis/ranks/digest.h"

namespace vramshim {

std::string PackDigest(const Digest& digest);
// Its text goes into `symbols`. Nothing if these are not such bytes.
std::optional<Digest> UnpackDigest(std::string_view bytes, const ProcessInfo& info,
                                   Symbols& symbols);

}  // namespace vramshim
