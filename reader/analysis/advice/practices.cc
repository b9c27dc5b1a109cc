#include "reader/analysis/advice/practices.h"

#include <algorithm>
#include <initializer_list>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"

namespace vramshim {
namespace {

bool IsUnderAny(std::string_view file, std::initializer_list<std::string_view> folders) {
  return std::ranges::any_of(folders, [&](std::string_view folder) {
    return absl::StrContains(file, folder) || file.starts_with(folder.substr(1));
  });
}

void ReadTorchFrame(std::string_view file, std::string_view function, Practices& practices) {
  practices.checkpoints |= file == "utils/checkpoint.py";
  practices.has_batch_norm |= file == "nn/modules/batchnorm.py" || function == "batch_norm";
  practices.has_dropout |= file == "nn/functional.py" && absl::StrContains(function, "dropout");
  practices.casts |= absl::StrContains(file, "amp/");
  practices.hides_casts |= file.starts_with("_inductor/") || file.starts_with("_functorch/");
  practices.captures_graphs |= file == "_inductor/cudagraph_trees.py";
  practices.uses_ddp |= file == "nn/parallel/distributed.py";
  practices.shards |= absl::StrContains(file, "fsdp/");
  practices.has_small_state |= file == "distributed/optim/zero_redundancy_optimizer.py";
  if (absl::ConsumePrefix(&file, "optim/") && absl::ConsumeSuffix(&file, ".py") &&
      file != "optimizer" && file != "lr_scheduler" && file != "swa_utils") {
    practices.optimizer = file;
    practices.uses_foreach |= function.starts_with("_multi_tensor_");
  }
}

void ReadOtherFrame(std::string_view file, Practices& practices) {
  const auto note = [&](std::string_view folder, Harness harness) {
    if (IsUnderAny(file, {folder})) practices.harness = std::max(practices.harness, harness);
  };
  note("/deepspeed/runtime/", Harness::kDeepSpeed);
  note("/transformers/trainer.py", Harness::kTrainer);
  if (IsUnderAny(file, {"-packages/vllm/", "/vllm/v1/", "/vllm/model_executor/"})) {
    practices.harness = Harness::kVllm;
  }
  practices.captures_graphs |= IsUnderAny(file, {"/vllm/compilation/"});
  practices.checkpoints |= IsUnderAny(
      file, {"/deepspeed/runtime/activation_checkpointing/", "/fairscale/nn/checkpoint/"});
  practices.casts |= IsUnderAny(file, {"/deepspeed/runtime/fp16/", "/deepspeed/runtime/bf16_"});
  practices.has_small_state |=
      IsUnderAny(file, {"/bitsandbytes/optim/", "/torchao/optim/", "/low_bit_optim/"});
  practices.shards |= IsUnderAny(file, {"/deepspeed/runtime/zero/"});
}

}  // namespace

Practices FindPractices(const Tallies& tallies, const Observer& observer) {
  Clues& clues = observer.categories().phases().clues();
  const Symbols& symbols = clues.symbols();
  Practices practices{.loss_bytes = observer.loss_bytes()};
  absl::flat_hash_set<StackId> seen = {0};
  for (const Tally& tally : tallies.all()) {
    practices.calls_model |= clues.OfStack(tally.stack).outermost_call != 0;
    for (StackId id = tally.stack; seen.insert(id).second; id = symbols.frame(id).parent) {
      const Frame& frame = symbols.frame(id);
      const std::string_view file = symbols.text(frame.file);
      const std::string_view function = symbols.text(frame.function);
      if (frame.kind == FrameKind::kAutograd) {
        practices.names_backward = true;
        practices.has_batch_norm |= absl::StrContains(function, "BatchNorm");
        practices.casts |= absl::StrContains(function, "ToCopyBackward");
        practices.hides_casts |= absl::StrContains(function, "CompiledFunction");
        practices.checkpoints |= absl::StrContains(function, "CheckpointFunction");
      } else if (frame.kind == FrameKind::kPython) {
        const std::string_view in_torch = WithinTorch(file);
        in_torch.empty() ? ReadOtherFrame(file, practices)
                         : ReadTorchFrame(in_torch, function, practices);
      }
    }
  }
  return practices;
}

}  // namespace vramshim
