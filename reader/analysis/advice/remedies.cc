#include "reader/analysis/advice/remedies.h"

#include <algorithm>
#include <cmath>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"

namespace vramshim {
namespace {

struct Settings {
  std::string plain, deepspeed, trainer, vllm;
};

// `what`, followed by the setting that does it in the program's own framework.
std::string Action(const Practices& practices, std::string_view what, const Settings& settings) {
  constexpr std::string Settings::* kFields[] = {&Settings::plain, &Settings::deepspeed,
                                                 &Settings::trainer, &Settings::vllm};
  const std::string& own = settings.*kFields[static_cast<size_t>(practices.harness)];
  const std::string& setting = own.empty() ? settings.plain : own;
  return absl::StrCat(what, setting.empty() ? "" : ": ", setting);
}

void MarkAsChanging(Advice& advice, std::string_view caveat) {
  advice.changes_results = true;
  advice.caveat = caveat;
}

Scaling ScaleBatch(double factor) {
  Scaling scaling;
  for (const Portion portion : {Portion::kInput, Portion::kLayer, Portion::kPass,
                                Portion::kWideLayer, Portion::kWidePass}) {
    scaling.factors[portion] = factor;
  }
  return scaling;
}

std::optional<Remedy> ShareBuckets(const Profile& profile, const Practices& practices) {
  const double gradients = profile.highest[Portion::kGradient];
  // With views, backward hands each gradient over as soon as it is made.
  if (!practices.uses_ddp || profile.highest[Portion::kBucket] < gradients / 2 ||
      gradients < profile.highest[Portion::kParameter] / 100) {
    return std::nullopt;
  }
  Remedy remedy{{"ddp_buckets", Action(practices, "Keep the gradients in DDP's buckets",
                                       {"DistributedDataParallel(gradient_as_bucket_view=True)"})}};
  remedy.scaling.factors[Portion::kGradient] = 0;
  return remedy;
}

std::optional<Remedy> FuseOptimizer(const Practices& practices) {
  if (!practices.uses_foreach) return std::nullopt;
  const bool can_fuse = practices.uses_adam() || practices.optimizer == "sgd";
  Remedy remedy{{"fused_optimizer",
                 Action(practices, "Spare the optimizer's temporaries",
                        {.plain = can_fuse ? "pass it fused=True" : "pass it foreach=False",
                         .trainer = practices.uses_adam() ? "optim=\"adamw_torch_fused\"" : ""})}};
  remedy.scaling.factors[Portion::kOptimizerScratch] = 0;
  return remedy;
}

std::optional<Remedy> CutBatch(const Profile& profile, const Practices& practices,
                               uint64_t pieces) {
  if (!practices.calls_model) return std::nullopt;
  Remedy remedy{.scaling = ScaleBatch(1 / static_cast<double>(pieces))};
  const std::string by = absl::StrCat(" by ", pieces);
  if (profile.is_training) {
    const std::string both = absl::StrCat(by, " and multiply gradient_accumulation_steps", by);
    remedy.advice = {
        "gradient_accumulation",
        Action(practices,
               absl::StrCat("Accumulate gradients over ", pieces, " pieces of each batch"),
               {.plain = "call backward() on each piece's loss, and step() and zero_grad() once a "
                         "batch. If the loss is a mean, first multiply it by the piece's share of "
                         "the samples or tokens",
                .deepspeed = "divide train_micro_batch_size_per_gpu" + both,
                .trainer = "divide per_device_train_batch_size" + both})};
    remedy.scaling.keeps_gradients = true;
    if (practices.has_batch_norm) {
      MarkAsChanging(remedy.advice,
                     "This changes the results: batch norm would see one piece at a time.");
    } else {
      remedy.advice.caveat =
          absl::StrCat(practices.has_dropout ? "Dropout draws other masks. " : "",
                       // Compiled code does not show its layers.
                       practices.hides_casts ? "With batch norm, or" : "With",
                       " a loss that compares samples, accumulating changes the results.");
    }
  } else {
    remedy.advice = {"smaller_batch",
                     Action(practices, "Divide the batch" + by,
                            {.trainer = "per_device_eval_batch_size",
                             .vllm = "--max-num-batched-tokens and --max-num-seqs"})};
    if (practices.has_batch_norm) {
      remedy.advice.caveat = "Unless batch norm is in eval() mode, that changes the results.";
    }
  }
  remedy.advice.factor = pieces;
  return remedy;
}

std::optional<Remedy> MixPrecision(const Profile& profile, const Practices& practices) {
  if (!profile.is_training || !practices.calls_model || !practices.is_all_float32()) return {};
  Remedy remedy{{"mixed_precision", Action(practices, "Use mixed precision",
                                           {.plain = "torch.autocast(\"cuda\", torch.bfloat16)",
                                            .deepspeed = R"("bf16": {"enabled": true})",
                                            .trainer = "bf16=True"})}};
  remedy.scaling.factors[Portion::kLayer] = remedy.scaling.factors[Portion::kPass] = 0.5;
  remedy.scaling.casts_weights = true;
  MarkAsChanging(remedy.advice, "Mixed precision changes the results: it keeps fewer digits.");
  return remedy;
}

// Each segment keeps only its input, and one at a time is computed again. The reentrant kind gives
// no gradients to a segment whose input needs none, such as the first.
std::optional<Remedy> Checkpoint(const Profile& profile, const Practices& practices) {
  if (!profile.is_training || practices.checkpoints || !profile.layers) return std::nullopt;
  const auto [count, saved, boundary] = *profile.layers;
  const auto best = static_cast<uint64_t>(std::lround(std::fmin(std::sqrt(saved / boundary), 1e9)));
  const bool by_layer = practices.harness == Harness::kTrainer || 2 * best > count;
  const uint64_t segments = by_layer ? count : best;
  const auto share = static_cast<double>(segments);
  Remedy remedy{
      {.kind = "activation_checkpointing",
       .action = Action(
           practices,
           by_layer ? "Checkpoint each repeated layer"
                    : absl::StrCat("Checkpoint the layers in ", segments, " segments"),
           {.plain = by_layer
                         ? "torch.utils.checkpoint.checkpoint(layer, x, use_reentrant=False)"
                         : absl::StrCat("torch.utils.checkpoint.checkpoint_sequential(layers, ",
                                        segments, ", x, use_reentrant=False)"),
            .deepspeed = "deepspeed.checkpointing.non_reentrant_checkpoint",
            .trainer =
                R"(gradient_checkpointing=True, gradient_checkpointing_kwargs={"use_reentrant": False})"}),
       .factor = segments}};
  if (practices.has_batch_norm) {
    MarkAsChanging(remedy.advice,
                   "The gradients stay the same, but batch norm updates its running statistics "
                   "twice, which changes the results in evaluation.");
  }
  remedy.scaling.factors[Portion::kLayer] = remedy.scaling.factors[Portion::kWideLayer] =
      std::min(1.0, (share * boundary / saved) + (1 / share));
  return remedy;
}

std::optional<Remedy> QuantiseState(const Profile& profile, const Practices& practices) {
  // Adam's two moments take as much as the gradients each, unless they are small already.
  if (practices.has_small_state || practices.shards ||
      profile.highest[Portion::kState] < 1.5 * profile.highest[Portion::kGradient] ||
      (!practices.uses_adam() && !practices.optimizer.empty())) {
    return std::nullopt;
  }
  Remedy remedy{{"8bit_optimizer", Action(practices, "Use an 8-bit optimizer",
                                          {.plain = "bitsandbytes.optim.Adam8bit or AdamW8bit",
                                           .trainer = "optim=\"adamw_bnb_8bit\""})}};
  MarkAsChanging(remedy.advice, "An 8-bit optimizer changes the results: it rounds its state.");
  // A byte for each number, and a float32 scale for each 256.
  remedy.scaling.factors[Portion::kState] = (1 + (4.0 / 256)) / (practices.loss_bytes == 2 ? 2 : 4);
  remedy.scaling.factors[Portion::kOptimizerScratch] = 0;
  return remedy;
}

}  // namespace

std::vector<Remedy> ListRemedies(const Profile& profile, const Practices& practices,
                                 uint64_t pieces) {
  std::vector<Remedy> remedies;
  std::optional<Remedy> sooner = CutBatch(profile, practices, pieces);
  std::optional<Remedy> later = Checkpoint(profile, practices);
  // With batch norm both change the results, but checkpointing keeps the gradients.
  if (practices.has_batch_norm) std::swap(sooner, later);
  for (const std::optional<Remedy>& remedy :
       {ShareBuckets(profile, practices), FuseOptimizer(practices), sooner, later,
        MixPrecision(profile, practices), QuantiseState(profile, practices)}) {
    if (remedy) remedies.push_back(*remedy);
  }
  return remedies;
}

Remedy LargerBatch(const Practices& practices, uint64_t factor) {
  return {
      {.kind = "larger_batch",
       .action = Action(practices, absl::StrCat("There is room for ", factor, " times the batch"),
                        {.deepspeed = "train_micro_batch_size_per_gpu",
                         .trainer = "per_device_train_batch_size"}),
       .effect = "adds_allocated",
       .factor = factor,
       .caveat = "A larger batch changes the results, and may need another learning rate.",
       .changes_results = true},
      ScaleBatch(static_cast<double>(factor))};
}

std::string ActionForLoader(const Practices& practices, bool has_workers, bool pins) {
  const auto words = [&](std::string_view prefix) {
    return absl::StrCat(has_workers ? absl::StrCat("a higher ", prefix, "num_workers")
                                    : absl::StrCat(prefix, "num_workers=", kWorkers),
                        pins ? "" : absl::StrCat(" and ", prefix, "pin_memory=True"));
  };
  return Action(practices, "Load ahead", {.plain = words(""), .trainer = words("dataloader_")});
}

std::string ActionForGraphPools(const Practices& practices) {
  return Action(practices, "Do without CUDA graphs",
                {.plain = "torch.compile(mode=\"default\")",
                 .trainer = "torch_compile_mode=\"default\"",
                 .vllm = "--enforce-eager"});
}

}  // namespace vramshim
