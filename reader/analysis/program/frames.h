// What a frame means. This table is the only place that knows a framework's files and functions.
#pragma once

#include <cstdint>
#include <string_view>

namespace vramshim {

// Of several that enclose one another, the innermost counts.
enum class Activity : uint8_t {
  kNone,
  kBuildingModel,   // Making, moving or converting parameters.
  kLoadingWeights,  // From a checkpoint.
  kLoadingData,
  kForward,
  kBackward,
  kOptimizer,
  kScalingGradients,  // GradScaler's part of an update.
  kClippingGradients,
  kCommunicating,
  kDataParallel,  // DistributedDataParallel's own work, which is its buckets.
};

inline bool MakesWeights(Activity activity) {
  return activity == Activity::kBuildingModel || activity == Activity::kLoadingWeights;
}

// It makes weights or an optimizer's state, whose sizes do not depend on the input.
inline bool IsLasting(Activity activity) {
  return MakesWeights(activity) || activity == Activity::kOptimizer;
}

// What else is true of a frame, and of all that it calls.
enum Trait : uint32_t {
  kInTorch = 1U << 0,
  kInCustomFunction = 1U << 1,  // Autograd runs these with gradients off.
  kInAutogradNode = 1U << 2,
  kMakesState = 1U << 3,  // Where an optimizer sets up its state.
  kMakesWorkspace = 1U << 4,
  kCopies = 1U << 5,
  kGenerates = 1U << 6,
  kShards = 1U << 7,
  kReadsCheckpoint = 1U << 8,
  kCheckpoints = 1U << 9,  // Activations.
  kCasts = 1U << 10,       // Between types, as autocast does.
  kIsCompiled = 1U << 11,
  kCapturesGraphs = 1U << 12,
  kUsesDdp = 1U << 13,
  kUsesForeach = 1U << 14,
  kHasSmallState = 1U << 15,  // Quantised or sharded.
  kHasBatchNorm = 1U << 16,
  kHasDropout = 1U << 17,
  kInDeepSpeed = 1U << 18,
  kInTrainer = 1U << 19,
  kInVllm = 1U << 20,
  kInFsdp = 1U << 21,
  kInSequential = 1U << 22,   // Whose layers all have one stack.
  kRestoresState = 1U << 23,  // An optimizer's.
  kInLightning = 1U << 24,
  kInAccelerate = 1U << 25,
  kInPeft = 1U << 26,
  kComputesLoss = 1U << 27,        // Over classes or a vocabulary, from logits.
  kExtendsCache = 1U << 28,        // Of keys and values.
  kEvaluates = 1U << 29,           // In a framework's own loop for that.
  kGathersPredictions = 1U << 30,  // For metrics.
  kComputesAttention = 1U << 31,
};

struct FrameMeaning {
  Activity activity = Activity::kNone;
  uint32_t traits = 0;
};

// `function` may come with its class, as it does from Python 3.11.
FrameMeaning MeaningOfPythonFrame(std::string_view file, std::string_view function);
FrameMeaning MeaningOfAutogradNode(std::string_view name);
FrameMeaning MeaningOfNativeFrame(std::string_view function);

// What follows the last "torch/" in the path of one of PyTorch's files, and otherwise nothing.
std::string_view WithinTorch(std::string_view file);
// Such as "adam", for the file of one of PyTorch's optimizers. Otherwise empty.
std::string_view OptimizerOfFile(std::string_view file);
// Whether a compiler wrote the file, in whichever folder it keeps its cache.
bool IsGeneratedCode(std::string_view file);
bool IsComprehension(std::string_view function);
bool IsEmbedding(std::string_view function);
bool IsTransformersModel(std::string_view file);

}  // namespace vramshim
