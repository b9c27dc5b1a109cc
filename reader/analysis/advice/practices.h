// What a program already does, as far as the stacks of its allocations show.
#pragma once

#include <cstdint>
#include <string_view>

#include "reader/analysis/advice/observer.h"
#include "reader/analysis/leaks/tallies.h"

namespace vramshim {

// Whose settings to name. Where one runs within another, the later one here counts.
enum class Harness : uint8_t { kPlain, kDeepSpeed, kTrainer, kVllm };

struct Practices {
  Harness harness = Harness::kPlain;
  bool calls_model = false;
  bool checkpoints = false;
  bool has_batch_norm = false;
  bool has_dropout = false;
  bool casts = false;           // Between types, as autocast does.
  bool hides_casts = false;     // Compiled code would not show them.
  bool names_backward = false;  // Autograd's nodes were recorded.
  uint64_t loss_bytes = 0;      // See Observer.
  std::string_view optimizer;   // PyTorch's file for it, such as "adam".
  bool uses_foreach = false;
  bool has_small_state = false;  // Quantised or sharded.
  bool shards = false;           // Parameters, so their sizes say nothing of gradients.
  bool uses_ddp = false;
  bool captures_graphs = false;  // In torch.compile or vLLM.

  bool is_all_float32() const {
    return names_backward && loss_bytes == 4 && !casts && !hides_casts;
  }
  bool uses_adam() const { return optimizer == "adam" || optimizer == "adamw"; }
};

Practices FindPractices(const Tallies& tallies, const Observer& observer);

}  // namespace vramshim
