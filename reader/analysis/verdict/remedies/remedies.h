// The changes that can apply to a program, each in the words of its framework.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "reader/analysis/verdict/remedies/profile.h"
#include "reader/analysis/verdict/remedies/review.h"

namespace vramshim {

struct Remedy {
  Advice advice;  // As yet without its estimate.
  Scaling scaling;
  bool cuts_batch = false;
};

// Those that keep the job's results and then those that change them, each from the cheapest to the
// dearest, with the batch cut to one of `pieces`. None is in use.
std::vector<Remedy> ListRemedies(const Profile& profile, const Practices& practices,
                                 uint64_t pieces);
// For weights that do not fit by themselves.
Remedy NarrowWeights(const Practices& practices);
Remedy LargerBatch(const Practices& practices, uint64_t factor);
std::string ActionForLoader(const Practices& practices, bool has_workers, bool pins);

inline constexpr std::string_view kLoaderCaveat =
    "Workers draw their own random numbers, and each repeats an IterableDataset that does not "
    "shard itself, which changes the results.";

inline constexpr uint64_t kWorkers = 4;  // That a loader without any is advised to have.

}  // namespace vramshim
