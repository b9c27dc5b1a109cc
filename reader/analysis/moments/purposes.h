// What a block is, where more can be said than its category does.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "reader/analysis/program/categories.h"
#include "reader/analysis/program/sites.h"

namespace vramshim {

enum class Purpose : uint8_t { kLeaked, kLogits, kKvCache, kWeightCopies, kPredictions, kNone };

std::string_view PurposeName(Purpose purpose);  // "KV cache"
std::string_view PurposeKey(Purpose purpose);   // "kv_cache"

// By address. Only the whole run tells which they are.
using LeakedBlocks = absl::flat_hash_set<uint64_t>;

// One for each of the snapshot's blocks.
std::vector<Purpose> FindPurposes(const DeviceSnapshot& snapshot, const Categories& categories,
                                  const ProcessInfo& info, Sites& sites,
                                  const LeakedBlocks& leaked);

}  // namespace vramshim
