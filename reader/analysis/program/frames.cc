#include "reader/analysis/program/frames.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "reader/analysis/text/words.h"

namespace vramshim {
namespace {

using enum Activity;

// Files and functions are lists of alternatives, with spaces between. An empty list fits all.
struct FrameRule {
  std::string_view files;      // Starts of a path, counted from one of its folders.
  std::string_view functions;  // Whole names, or parts of one after a '*'.
  FrameMeaning meaning;
};

// All rules that fit a frame add their traits. The first that has an activity gives it.
// clang-format off
constexpr FrameRule kTorchRules[] = {
    {"nn/modules/ nn/parameter.py", "_call_impl forward", {kForward}},
    {"nn/modules/", "load_state_dict", {kLoadingWeights}},
    {"nn/modules/ nn/parameter.py",
     "_apply __init__ __deepcopy__ materialize flatten_parameters", {kBuildingModel}},
    {"serialization.py", "", {kLoadingWeights, kReadsCheckpoint}},
    {"distributed/checkpoint/", "", {kLoadingWeights, kReadsCheckpoint}},
    {"ao/quantization/ nn/utils/prune.py nn/utils/fusion.py", "*convert *quantize *prune *fuse",
     {kBuildingModel}},
    {"optim/swa_utils", "__init__", {kBuildingModel}},
    {"optim/ distributed/optim/", "_init_group __init__ load_state_dict", {kNone, kMakesState}},
    {"optim/ distributed/optim/", "load_state_dict", {kNone, kRestoresState}},
    {"nn/modules/container.py", "forward", {kNone, kInSequential}},
    {"optim/", "*_multi_tensor_", {kNone, kUsesForeach}},
    {"distributed/optim/", "", {kOptimizer}},
    {"distributed/optim/zero_redundancy", "", {kNone, kHasSmallState}},
    {"amp/grad_scaler.py cuda/amp/grad_scaler.py distributed/fsdp/sharded_grad_scaler.py",
     "step unscale_ update", {kScalingGradients}},
    {"amp/ cuda/amp/", "", {kNone, kCasts}},
    {"nn/utils/clip_grad.py", "", {kClippingGradients}},
    {"utils/data/", "", {kLoadingData}},
    {"", "_to_kwargs", {kLoadingData}},
    {"nn/parallel/distributed.py", "", {kDataParallel, kUsesDdp}},
    {"distributed/fsdp/ distributed/_composable/fsdp/", "", {kCommunicating, kShards | kInFsdp}},
    {"distributed/distributed_c10d distributed/_functional_collectives "
     "distributed/algorithms/ddp_comm_hooks/ nn/parallel/comm.py", "", {kCommunicating}},
    {"autograd/", "backward grad _engine_run_backward", {kBackward}},
    {"autograd/function.py", "apply", {kForward}},
    {"autograd/function.py", "", {kNone, kInCustomFunction}},
    {"utils/checkpoint.py", "", {kNone, kCheckpoints}},
    {"_inductor/ _functorch/", "", {kNone, kIsCompiled}},
    {"_inductor/cudagraph_trees.py", "", {kNone, kCapturesGraphs}},
    {"nn/modules/batchnorm.py", "", {kNone, kHasBatchNorm}},
    {"", "batch_norm", {kNone, kHasBatchNorm}},
    {"nn/functional.py", "*dropout", {kNone, kHasDropout}},
    {"nn/functional.py", "cross_entropy nll_loss log_softmax kl_div", {kNone, kComputesLoss}},
    {"nn/functional.py", "multi_head_attention_forward", {kNone, kComputesAttention}},
};

constexpr FrameRule kOtherRules[] = {
    {"", "forward", {kForward}},
    {"transformers/generation/ diffusers/pipelines/", "generate __call__", {kForward, kGenerates}},
    // Loaders hand their work to threads, whose stacks do not reach back to from_pretrained.
    {"", "from_pretrained set_module_tensor_to_device load_from_checkpoint", {kLoadingWeights}},
    {"transformers/core_model_loading.py diffusers/models/model_loading_utils.py "
     "vllm/model_executor/model_loader/ sglang/srt/model_loader/", "", {kLoadingWeights}},
    {"transformers/modeling_utils.py", "*load_", {kLoadingWeights}},
    {"safetensors/", "", {kLoadingWeights, kReadsCheckpoint}},
    {"transformers/ diffusers/", "from_config _from_config resize_token_embeddings",
     {kBuildingModel}},
    {"peft/", "get_peft_model inject_adapter merge_and_unload prepare_model_for_kbit_training",
     {kBuildingModel}},
    {"torchao/quantization/", "quantize_", {kBuildingModel}},
    {"copy.py", "deepcopy", {kNone, kCopies}},
    {"transformers/trainer.py", "", {kNone, kInTrainer}},
    {"transformers/trainer.py", "evaluation_loop prediction_loop", {kNone, kEvaluates}},
    {"transformers/trainer_pt_utils.py", "nested_concat", {kNone, kGathersPredictions}},
    {"transformers/loss/", "", {kNone, kComputesLoss}},
    {"transformers/cache_utils.py", "", {kNone, kExtendsCache}},
    {"transformers/", "*attention_forward", {kNone, kComputesAttention}},
    {"peft/", "", {kNone, kInPeft}},
    {"accelerate/accelerator.py accelerate/optimizer.py", "", {kNone, kInAccelerate}},
    {"lightning/pytorch/loops/ pytorch_lightning/loops/", "", {kNone, kInLightning}},
    {"lightning/pytorch/loops/evaluation_loop lightning/pytorch/loops/prediction_loop "
     "pytorch_lightning/loops/evaluation_loop pytorch_lightning/loops/prediction_loop", "",
     {kNone, kEvaluates}},
    {"deepspeed/runtime/", "", {kNone, kInDeepSpeed}},
    {"deepspeed/runtime/zero/", "", {kNone, kShards}},
    {"deepspeed/runtime/fp16/ deepspeed/runtime/bf16_", "", {kNone, kCasts}},
    {"deepspeed/runtime/activation_checkpointing/ fairscale/nn/checkpoint/", "",
     {kNone, kCheckpoints}},
    {"site-packages/vllm/ dist-packages/vllm/ vllm/v1/ vllm/model_executor/", "", {kNone, kInVllm}},
    {"vllm/compilation/", "", {kNone, kCapturesGraphs}},
    {"bitsandbytes/optim/ torchao/optim/ low_bit_optim/", "", {kNone, kHasSmallState}},
};

constexpr FrameRule kNodeRules[] = {
    {"", "", {kBackward, kInAutogradNode}},
    {"", "*ToCopyBackward", {kNone, kCasts}},
    {"", "*CompiledFunction", {kNone, kIsCompiled}},
    {"", "*CheckpointFunction", {kNone, kCheckpoints}},
    {"", "*LogSoftmaxBackward *NllLossBackward", {kNone, kComputesLoss}},
    {"", "*BatchNorm", {kNone, kHasBatchNorm}},
};

constexpr FrameRule kNativeRules[] = {
    {"", "*torch::autograd::Engine::", {kBackward}},
    {"", "*getCurrentCUDABlasHandle *BlasLtWorkspace *getNewWorkspace", {kNone, kMakesWorkspace}},
};
// clang-format on

template <typename Fits>
bool AnyFits(std::string_view alternatives, Fits fits) {
  if (alternatives.empty()) return true;
  for (const std::string_view each : absl::StrSplit(alternatives, ' ')) {
    if (fits(each)) return true;
  }
  return false;
}

bool StartsAtAFolder(std::string_view path, std::string_view start) {
  for (size_t at = path.find(start); at != path.npos; at = path.find(start, at + 1)) {
    if (at == 0 || path[at - 1] == '/') return true;
  }
  return false;
}

template <size_t kSize, typename FileFits>
FrameMeaning Apply(const FrameRule (&rules)[kSize], std::string_view function, FileFits file_fits) {
  const auto function_fits = [&](std::string_view name) {
    return absl::ConsumePrefix(&name, "*") ? absl::StrContains(function, name) : function == name;
  };
  FrameMeaning meaning;
  for (const FrameRule& rule : rules) {
    if (!AnyFits(rule.functions, function_fits) || !AnyFits(rule.files, file_fits)) continue;
    if (meaning.activity == kNone) meaning.activity = rule.meaning.activity;
    meaning.traits |= rule.meaning.traits;
  }
  return meaning;
}

bool InAnyFile(std::string_view /*start*/) { return true; }

}  // namespace

FrameMeaning MeaningOfPythonFrame(std::string_view file, std::string_view function) {
  function = function.substr(function.rfind('.') + 1);
  const std::string_view in_torch = WithinTorch(file);
  if (in_torch.empty()) {
    return Apply(kOtherRules, function, [&](auto start) { return StartsAtAFolder(file, start); });
  }
  FrameMeaning meaning =
      Apply(kTorchRules, function, [&](auto start) { return in_torch.starts_with(start); });
  if (in_torch == "optim/optimizer.py" || !OptimizerOfFile(file).empty()) {
    meaning.activity = kOptimizer;
  }
  meaning.traits |= kInTorch;
  return meaning;
}

FrameMeaning MeaningOfAutogradNode(std::string_view name) {
  return Apply(kNodeRules, name, InAnyFile);
}

FrameMeaning MeaningOfNativeFrame(std::string_view function) {
  return Apply(kNativeRules, function, InAnyFile);
}

std::string_view WithinTorch(std::string_view file) {
  constexpr std::string_view kFolder = "/torch/";
  if (file.starts_with(kFolder.substr(1))) return file.substr(kFolder.size() - 1);
  const size_t at = file.rfind(kFolder);
  if (at == file.npos) return {};
  // The user's own folder may have that name too.
  const std::string_view inner = file.substr(at + kFolder.size());
  const bool is_package = file.substr(0, at).ends_with("-packages") ||
                          StartsWithAny(inner, {"nn/", "optim/", "autograd/", "utils/data/", "amp/",
                                                "distributed/", "serialization.py"});
  return is_package ? inner : std::string_view();
}

std::string_view OptimizerOfFile(std::string_view file) {
  file = WithinTorch(file);
  const bool is_one = absl::ConsumePrefix(&file, "optim/") && absl::ConsumeSuffix(&file, ".py") &&
                      !IsAny(file, {"optimizer", "lr_scheduler", "swa_utils"});
  return is_one ? file : std::string_view();
}

bool IsGeneratedCode(std::string_view file) {
  if (ContainsAny(file, {"/torchinductor_", "/torch_compile_cache/", "/.triton/",
                         "__autograph_generated_file"})) {
    return true;
  }
  // Inductor names a file by a hash in base 32, and its folder by two letters of that:
  // "ab/cabxyz....py".
  constexpr size_t kHashLength = 52;
  if (!absl::ConsumeSuffix(&file, ".py") || file.size() < kHashLength + 3) return false;
  const std::string_view hash = file.substr(file.size() - kHashLength);
  file.remove_suffix(kHashLength);
  return file.ends_with(absl::StrCat(hash.substr(1, 2), "/")) &&
         hash.find_first_not_of("abcdefghijklmnopqrstuvwxyz234567") == hash.npos;
}

bool IsComprehension(std::string_view function) {
  return IsAny(function, {"<listcomp>", "<dictcomp>", "<setcomp>", "<genexpr>"});
}

bool IsEmbedding(std::string_view function) { return function == "embedding"; }

bool IsTransformersModel(std::string_view file) {
  return absl::StrContains(file, "transformers/") &&
         (absl::StrContains(file, "/modeling_") || absl::StrContains(file, "_model_loading"));
}

}  // namespace vramshim
