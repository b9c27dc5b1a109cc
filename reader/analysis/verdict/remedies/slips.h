// Remedies for one thing that a program does, which show in the blocks that it held as it failed.
#pragma once

#include <optional>
#include <vector>

#include "reader/analysis/verdict/case.h"
#include "reader/analysis/verdict/remedies/projection.h"
#include "reader/analysis/verdict/remedies/remedies.h"

namespace vramshim {

struct Wreck {
  const Case& facts;
  const Failure& failure;
  const Profile& profile;
  const Projection& projection;
  const Practices& practices;
  double room;  // The bytes that would have fitted.
};

// For weights that had fitted, and are being cast to a wider type. No other remedy applies then.
std::optional<Remedy> KeepWeightsNarrow(const Wreck& wreck);
// The most telling first. They come before those that apply to any job.
std::vector<Remedy> ListSlips(const Wreck& wreck);
// Those for a model's large tensors. A smaller batch is less trouble, so they come after it.
std::vector<Remedy> ListRewrites(const Wreck& wreck);

}  // namespace vramshim
