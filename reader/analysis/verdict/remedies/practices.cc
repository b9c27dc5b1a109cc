#include "reader/analysis/verdict/remedies/practices.h"

namespace vramshim {

Practices FindPractices(const Tallies& tallies, const StepLogger& logger) {
  CodeTable& table = logger.categories().phases().code();
  Practices practices{.loss_bytes = logger.loss_bytes()};
  Code all;
  for (const Tally& tally : tallies.all()) {
    const Code code = table.OfStack(tally.stack);
    all.traits |= code.traits;
    practices.calls_model |= code.outermost_call != 0;
    if (code.optimizer_file != 0) {
      practices.optimizer = OptimizerOfFile(table.symbols().text(code.optimizer_file));
    }
  }
  practices.harness = all.Has(kInVllm)        ? Harness::kVllm
                      : all.Has(kInTrainer)   ? Harness::kTrainer
                      : all.Has(kInDeepSpeed) ? Harness::kDeepSpeed
                                              : Harness::kPlain;
  practices.checkpoints = all.Has(kCheckpoints);
  practices.casts = all.Has(kCasts);
  practices.hides_casts = all.Has(kIsCompiled);
  practices.names_backward = all.Has(kInAutogradNode);
  practices.uses_foreach = all.Has(kUsesForeach);
  practices.has_small_state = all.Has(kHasSmallState);
  practices.shards = all.Has(kShards);
  practices.uses_ddp = all.Has(kUsesDdp);
  practices.has_batch_norm = all.Has(kHasBatchNorm);
  practices.has_dropout = all.Has(kHasDropout);
  practices.captures_graphs = all.Has(kCapturesGraphs);
  return practices;
}

}  // namespace vramshim
