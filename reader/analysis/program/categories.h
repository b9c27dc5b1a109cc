// What each block is for, judged by where it came from and how long it lived.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "reader/analysis/program/category.h"
#include "reader/analysis/program/label.h"
#include "reader/analysis/program/lifetimes.h"
#include "reader/analysis/program/phases.h"
#include "reader/analysis/program/walks.h"
#include "reader/analysis/program/weight_casts.h"
#include "reader/analysis/program/workspaces.h"

namespace vramshim {

// An observer. Ask about the blocks of any snapshot up to that point,
// or about those of another replay of the same source. The more it has seen, the better it knows.
class Categories {
 public:
  Categories(const Symbols& symbols, const ProcessInfo& info)
      : phases_(symbols, info), walks_(symbols) {}

  void Before(const Event& event, const Model& model) {
    step_ = std::max(step_, event.step);
    if (event.kind == format::Kind::kBlockAlloc) return NoteAllocation(event, model);
    if (event.kind != format::Kind::kBlockFree || phases_.infers_backward()) [[unlikely]]
      return NoteRare(event, model);
    if (const Block* const block = model.ReleasedBy(event)) NoteFree(event, *block, model);
  }

  Category CategoryOf(const Block& block) const;
  // Whether autocast made it. Its category is that of what else the forward pass makes.
  bool IsCopyOfWeights(const Block& block) const { return casts_.Includes(block.origin.position); }
  // Adds up to the allocated bytes: blocks that are waiting to be freed are left out.
  CategoryBytes Split(const DeviceSnapshot& snapshot) const;
  // Null if it has none. Labels are kept for blocks that are live now, at a peak or at a failure.
  const Label* LabelOf(const Block& block) const;
  // Also keeps those of the blocks that are live at this position, which is the present one.
  void KeepLabelsAt(Position position) { kept_position_ = position; }
  const Phases& phases() const { return phases_; }
  // Which variable holds a block.
  const Walks& walks() const { return walks_; }

 private:
  using Shape = std::pair<StackId, uint64_t>;  // With the size.
  struct Made {
    Made(Position position, uint64_t size, StackId stack)
        : position(position), size(size), stack(stack) {}
    Position position;
    uint64_t size;
    StackId stack;
  };

  void NoteAllocation(const Event& event, const Model& model);
  void NoteFree(const Event& event, const Block& block, const Model& model);
  void NoteRare(const Event& event, const Model& model);
  void LearnFromEndedPhases(Position position);
  void NoteLabel(const Event& event, const Model& model);
  void LearnSurvivors(std::vector<Made>& made, bool are_gradients);
  bool DiesYoung(const Block& block, Activity activity, const Event& free, bool thinned) const;
  Category InBackward(const Block& block) const;
  Category InOptimizer(const Block& block) const;
  Category WithoutClue(const Block& block) const;

  Phases phases_;
  Walks walks_;
  Lifetimes lifetimes_;
  Workspaces workspaces_;
  WeightCasts casts_;
  uint32_t step_ = 0;
  Position kept_position_ = 0;
  // Allocated in the backward pass or optimizer call that is under way.
  std::vector<Made> made_in_backward_;
  std::vector<Made> made_in_optimizer_;
  absl::flat_hash_set<Shape> survivors_;  // Of those that have ended.
  absl::flat_hash_set<uint64_t> gradient_sizes_;
  absl::flat_hash_set<uint64_t> parameter_sizes_;
  // Live bytes, by which to tell whether DDP's buckets serve as the gradients.
  int64_t backward_bytes_ = 0;
  int64_t bucket_bytes_ = 0;
  bool gradients_in_buckets_ = false;
  absl::flat_hash_map<Position, Label> labels_;  // By the block's origin.
};

}  // namespace vramshim
