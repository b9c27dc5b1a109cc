// The steps around a peak or a failure, in a form that can be replayed at other sizes.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <numeric>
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
inline constexpr std::array kBatchPortions = {Portion::kInput, Portion::kLayer, Portion::kPass,
                                              Portion::kWideLayer, Portion::kWidePass};
inline bool IsOfBatch(Portion portion) { return portion >= Portion::kInput; }

// Blocks that come to less than this share are too few bytes to say how many layers there are.
inline constexpr double kMinorShare = 0.1;

// As requested, because equal tensors may get unequal blocks.
inline uint64_t TensorSize(const Block& block) {
  return IfKnown(block.requested).value_or(block.size);
}

struct ByPortion {
  std::array<double, kPortionCount> values = {};

  double& operator[](Portion portion) { return values[static_cast<size_t>(portion)]; }
  double operator[](Portion portion) const { return values[static_cast<size_t>(portion)]; }
  double total() const { return std::reduce(values.begin(), values.end()); }
};

// What a change to the program does to its blocks.
struct Scaling {
  Scaling() { factors.values.fill(1); }
  Scaling& operator*=(const Scaling& other);

  ByPortion factors;
  double added = 0;
  bool keeps_gradients = false;  // Through the forward pass too.
  bool casts_weights = false;    // To half their size, which last as long as the activations.
};

struct Layers {
  uint64_t count = 0;
  double saved = 0;     // By all of them.
  double boundary = 0;  // What one passes to the next.
};

struct Held {
  Block block;
  Portion portion;
};

// Moments that a job which failed had yet to reach.
struct Outlook {
  std::vector<ByPortion> moments;
  double gradients = 0;
};

struct Profile {
  ByPortion start;
  std::vector<std::pair<Portion, double>> moves;
  ByPortion highest;  // Each at its own peak.
  std::optional<Layers> layers;
  bool is_training = false;  // As opposed to running a model with gradients off.

  // The rest is about a failure, whose request counts as held.
  std::vector<Held> held;
  ByPortion at_failure;
  ByPortion earlier_pass;  // At the height of the passes before the one that failed.
  Position first_model_call = ~Position{0};  // Of those that were logged.
  Position last_model_call = 0;
  Position latest_round = 0;  // The last allocation outside a model before that.
  Outlook outlook;

  // May stop as soon as it is above `enough`.
  double PeakWith(const Scaling& scaling,
                  double enough = std::numeric_limits<double>::infinity()) const;
};

// `snapshot` is of a moment within `steps`. With a failure, that is the moment and the end.
Profile MakeProfile(const DeviceSnapshot& snapshot, const StepPair& steps, const Failure* failure,
                    const Categories& categories, const Practices& practices);

}  // namespace vramshim
