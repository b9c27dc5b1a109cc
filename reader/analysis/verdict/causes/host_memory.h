#pragma once

#include <optional>

#include "reader/analysis/verdict/scene.h"

namespace vramshim {

// If the process ended badly as the host or its cgroup ran out.
std::optional<Claim> ClaimHostMemory(const Case& facts);
// For a request for pinned memory that failed.
Claim ClaimPinnedMemory(const Case& facts, const OomSummary& oom);

}  // namespace vramshim
