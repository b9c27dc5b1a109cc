// Cuts a program's allocations into passes, so that a loop shows without any mark of its steps.
//
// A pass is one run of one statement: a line of plain code, or all that happens beneath a call
// of a model, of backward, of an optimizer, of a constructor or of a loader. So the layers of a
// model share a pass, however often they repeat a stack, and each batch has a new one.
#pragma once

#include <array>
#include <cstdint>

#include "reader/input/event.h"

namespace vramshim {

// Those that make weights come last.
enum class Work : uint8_t { kPlain, kForward, kBackward, kOptimizer, kBuilding, kLoading };

// It makes weights or an optimizer's state, whose sizes do not depend on the input.
inline bool IsLasting(Work work) {
  return work == Work::kBuilding || work == Work::kLoading || work == Work::kOptimizer;
}

struct Statement {
  StackId stack = 0;
  Work work = Work::kPlain;
};

Statement StatementOf(const Symbols& symbols, StackId stack);

class Passes {
 public:
  // The number of the pass that this allocation is part of, from 1.
  uint64_t Note(const Event& event, const Statement& statement, uint64_t size) {
    // Backward has threads of its own, and its caller waits for them.
    if (statement.work != Work::kBackward) lane_ = event.thread % lanes_.size();
    Lane& lane = lanes_[lane_];
    if (statement.stack != lane.statement || event.step != lane.step ||
        (event.stack == lane.first_stack && StartsOver(lane, event, statement.work, size))) {
      const bool is_loop = statement.stack == lane.statement && event.step == lane.step;
      lane = {++passes_, is_loop ? lane.length : 0, size, statement.stack, event.stack, event.step};
    }
    ++lane.length;
    return lane.pass;
  }

 private:
  struct Lane {
    uint64_t pass = 0;
    uint64_t length = 0;  // Allocations since another statement ran.
    uint64_t first_size = 0;
    StackId statement = ~StackId{0};
    StackId first_stack = 0;
    uint32_t step = 0;
  };

  // Whether a statement that repeats its first allocation is a loop all by itself.
  static bool StartsOver(const Lane& lane, const Event& event, Work work, uint64_t size) {
    constexpr uint64_t kLongestExpression = 12;
    // With gradients on, the next layer would look like the next batch.
    if (work == Work::kForward) return (event.flags & format::kGradEnabled) == 0;
    return work == Work::kPlain && lane.length >= kLongestExpression &&
           (size == lane.first_size || lane.length >= 4 * kLongestExpression);
  }

  std::array<Lane, 61> lanes_;  // By thread.
  size_t lane_ = 0;
  uint64_t passes_ = 0;
};

}  // namespace vramshim
