// The steps around a peak or a failure, in a form that can be replayed at other sizes.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "reader/analysis/evidence/step_log.h"
#include "reader/analysis/verdict/remedies/practices.h"

namespace vramshim {

// Bytes that answer to the same changes.
enum class Portion : uint8_t {
  kFixed,
  kParameter,
  kGradient,
  kState,
  kOptimizerScratch,
  kBucket,
  // These grow with the batch.
  kInput,
  kLayer,  // Activations that each of several like layers saves for backward.
  kPass,   // The other activations and temporaries of forward and backward.
  // Those of the last two that autocast leaves in float32.
  kWideLayer,
  kWidePass,
};
inline constexpr size_t kPortionCount = 11;

struct ByPortion {
  std::array<double, kPortionCount> values = {};

  double& operator[](Portion portion) { return values[static_cast<size_t>(portion)]; }
  double operator[](Portion portion) const { return values[static_cast<size_t>(portion)]; }
};

// What a change to the program does to its blocks.
struct Scaling {
  Scaling() { factors.values.fill(1); }
  Scaling& operator*=(const Scaling& other);

  ByPortion factors;
  bool keeps_gradients = false;  // Through the forward pass too.
  bool casts_weights = false;    // To half their size, which last as long as the activations.
};

struct Layers {
  uint64_t count = 0;
  double saved = 0;     // By all of them.
  double boundary = 0;  // What one passes to the next.
};

struct Profile {
  ByPortion start;
  std::vector<std::pair<Portion, double>> moves;
  ByPortion highest;  // Each at its own peak.
  std::optional<Layers> layers;
  bool is_training = false;  // As opposed to running a model with gradients off.
  // What a first step that failed had yet to make. It is among the moves.
  uint64_t yet_to_come = 0;

  double PeakWith(const Scaling& scaling) const;
};

// `snapshot` is of a moment within `steps`. With a failure, that is the moment and the end.
Profile MakeProfile(const DeviceSnapshot& snapshot, const StepPair& steps, const Failure* failure,
                    const Categories& categories, const Practices& practices);

}  // namespace vramshim
