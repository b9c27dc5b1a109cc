// Runs beside the replay, and keeps the few steps and the sums on which advice rests.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "reader/analysis/program/categories.h"

namespace vramshim {

// What advice needs of a Block, since a log holds very many.
struct BlockChange {
  Position position = 0;
  uint64_t size = 0;
  uint64_t requested = 0;
  Position born = 0;
  StackId stack = 0;
  ScopeId scope = 0;
  uint32_t step = 0;
  uint8_t flags = 0;
  uint8_t device = 0;

  bool is_free() const { return born < position; }
  Block block() const {
    return {.size = size, .requested = requested, .origin = {born, 0, stack, scope, step, flags}};
  }
};

// All changes from `begin` on, for a step or as much of one as there is room for.
struct StepLog {
  Position begin = 0;
  std::vector<BlockChange> changes;
};
// Two in a row. Either may be null.
using StepPair = std::array<std::shared_ptr<const StepLog>, 2>;

// Sums over whole steps, without the first.
struct Pace {
  uint64_t steps = 0;
  int64_t time_ns = 0;
  int64_t wait_ns = 0;  // Inside a DataLoader.
  uint64_t samples = 0;
  uint64_t utilisation_sum = 0;
};

class StepLogger {
 public:
  StepLogger(const Categories& categories, std::optional<int> device)
      : categories_(categories), device_(device) {}

  // It observes after `categories`. Call Finish after the last event.
  void Before(const Event& event, const Model& model) {
    if (event.kind > format::Kind::kBlockFree || model.thinned()) [[unlikely]]
      return NoteRare(event, model);
    if (event.kind == format::Kind::kBlockAlloc) return NoteAllocation(event, model);
    if (const Block* const block = model.ReleasedBy(event)) NoteFree(event, *block, model);
  }
  void Finish(const Model& model) { KeepIfPeak(model); }

  const Categories& categories() const { return categories_; }
  const Pace& pace() const { return pace_; }
  // Null if no GPU has an allocator's blocks.
  const Device* Fullest(const Model& model) const;
  // The step of its peak and the next, since the first has less to hold than those after it.
  const StepPair& at_peak() const { return at_peak_; }
  // The step before that of the first or last OOM, and its own. Both null for any other.
  StepPair AtFailure(Position position) const;
  // Of the latest loader that a step waited for, or zero.
  ScopeId loader() const { return loader_; }
  // Of the scalar that backward began with, which has the type of the loss. Zero if none was seen.
  uint64_t loss_bytes() const { return loss_bytes_; }

 private:
  struct FailedStep {
    Position position = 0;
    StepPair steps;
  };

  void NoteAllocation(const Event& event, const Model& model);
  void NoteFree(const Event& event, const Block& block, const Model& model);
  void NoteRare(const Event& event, const Model& model);
  void Log(const BlockChange& change, const Model& model);
  void NoteWaiting(const Event& event);
  void EndStep(const Event& event);
  void KeepIfPeak(const Model& model);
  void BeginLog(const Model& model);

  const Categories& categories_;
  std::optional<int> device_;
  std::shared_ptr<StepLog> previous_;
  std::shared_ptr<StepLog> current_ = std::make_shared<StepLog>();
  StepPair at_peak_;
  FailedStep first_failure_;
  FailedStep last_failure_;
  Pace pace_;
  Pace step_;
  std::optional<int64_t> step_began_ns_;
  std::optional<int64_t> wait_began_ns_;
  ScopeId loader_ = 0;
  uint64_t loss_bytes_ = 0;
};

}  // namespace vramshim
