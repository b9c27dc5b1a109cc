// What a job would have gone on to need after its failed request.
//
// A recording ends at the failure, which in a first step may be a small part of the way. The layers
// that had run say what each takes, and the weights say how many there are:
//
//     weights      32 blocks of each size       so the model has 32 layers
//     activations  8 or 9 of each, 19 GiB       so the pass needs 19 x 32/9 to 19 x 32/8
//
// Gradients and the optimizer's state come on top. In a later step, the one before is the guide.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "reader/analysis/evidence/evidence.h"
#include "reader/analysis/verdict/remedies/profile.h"

namespace vramshim {

struct Projection {
  // From the dearest to the cheapest of what is unknown about gradients and state. Each has the
  // most that the activations may come to.
  std::vector<Outlook> outlooks;
  Outlook least;
  bool is_first = false;  // No such work had been finished before.
  uint64_t layers_run = 0;
  std::optional<uint64_t> depth;
  bool is_unrolled = false;  // Its layers have run far more often than there are any.
  bool is_open = false;      // Nothing says how long it would have gone on.
  std::optional<Layers> layers;
};

// `failed` is null if the failure's situation was not kept.
Projection Project(const Profile& profile, const Failure& failure, const Habit* failed,
                   const Practices& practices, const Categories& categories);

}  // namespace vramshim
