// What a stack or a scope says, by itself, about the part of training that it belongs to.
#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "reader/input/symbols.h"

namespace vramshim {

// Of several that enclose one another, the innermost counts.
enum class Activity : uint8_t {
  kNone,
  kBuildingModel,  // Making, moving or loading parameters.
  kLoadingData,
  kForward,
  kBackward,
  kOptimizer,
  kScalingGradients,  // GradScaler's part of an update.
  kClippingGradients,
  kCommunicating,
  kDataParallel,  // DistributedDataParallel's own work, which is its buckets.
};

struct alignas(16) StackClues {
  Activity activity = Activity::kNone;
  bool has_python : 1 = false;
  bool has_torch : 1 = false;
  bool in_constructor : 1 = false;
  bool in_custom_function : 1 = false;  // Autograd runs these with gradients off.
  bool in_backward : 1 = false;
  bool makes_state : 1 = false;  // Where an optimizer sets up its state.
  bool makes_workspace : 1 = false;
  StackId outermost_call = 0;  // The frame at which the model was called.
  StackId forward_stack = 0;   // Of the autograd node.
};

// The user's nested phases, numbered from 1 as they appear.
using PathId = uint32_t;

struct ScopeClues {
  Activity activity = Activity::kNone;
  Activity own_activity = Activity::kNone;  // Not inherited from a scope around it.
  bool is_named_phase = false;              // This very scope is one of the user's.
  bool is_outermost_operator = false;
  PathId path = 0;
  StringId module = 0;              // The innermost.
  StringId outermost_operator = 0;  // The one that the program called.
};

// Each answer is worked out once. The symbols may grow meanwhile.
class Clues {
 public:
  explicit Clues(const Symbols& symbols) : symbols_(symbols) {}

  StackClues OfStack(StackId stack) {
    if (stack >= stacks_.size()) [[unlikely]]
      ReadStacksUpTo(stack);
    return stacks_[stack];
  }
  ScopeClues OfScope(ScopeId scope) {
    if (scope >= scopes_.size()) [[unlikely]]
      ReadScopesUpTo(scope);
    return scopes_[scope];
  }
  // Such as "epoch/validation". Empty for zero.
  const std::string& PathName(PathId path) const { return paths_[path]; }
  const Symbols& symbols() const { return symbols_; }

 private:
  void ReadStacksUpTo(StackId stack);
  void ReadScopesUpTo(ScopeId scope);
  PathId Extend(PathId outer, std::string_view name);

  const Symbols& symbols_;
  std::vector<StackClues> stacks_ = {{}};
  std::vector<ScopeClues> scopes_ = {{}};
  std::deque<std::string> paths_ = {""};
  absl::flat_hash_map<std::string_view, PathId> path_ids_;
  size_t path_bytes_ = 0;
};

// What follows the last "torch/" in the path of one of PyTorch's files, and otherwise nothing.
std::string_view WithinTorch(std::string_view file);

}  // namespace vramshim
