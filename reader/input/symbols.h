// Strings, stacks and scopes, interned by content: equal things have equal ids, within one
// process and across all that were read with the same Symbols. Id 0 is the empty one.
#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "reader/input/name_merger.h"
#include "recorder/record_kinds.h"

namespace vramshim {

using StringId = uint32_t;
using StackId = uint32_t;
using ScopeId = uint32_t;

enum class FrameKind : uint8_t { kPython, kAutograd, kNative };

// A stack is its innermost frame. record_kinds.h gives the order of the kinds within a stack.
struct Frame {
  FrameKind kind = FrameKind::kPython;
  StackId parent = 0;
  StringId function = 0;  // For kAutograd, the node's name. Empty for an unresolved kNative.
  StringId file = 0;      // For an unresolved kNative, the module's path.
  uint32_t line = 0;
  StackId forward_stack = 0;  // kAutograd
  bool forward_is_near = false;
  StringId build_id = 0;  // kNative
  uint64_t address = 0;

  friend bool operator==(const Frame&, const Frame&) = default;
  template <typename H>
  friend H AbslHashValue(H hash, const Frame& frame) {
    return H::combine(std::move(hash), frame.parent, frame.function, frame.file, frame.line,
                      frame.forward_stack, frame.address);
  }
};

struct Scope {
  ScopeId parent = 0;
  StringId name = 0;
  format::ScopeSource source = format::ScopeSource::kRecordFunction;

  friend bool operator==(const Scope&, const Scope&) = default;
  template <typename H>
  friend H AbslHashValue(H hash, const Scope& scope) {
    return H::combine(std::move(hash), scope.parent, scope.name);
  }
};

// A parent's id is always lower than its child's. Text is the user's, and may be any bytes.
class Symbols {
 public:
  Symbols();
  Symbols(const Symbols&) = delete;
  Symbols& operator=(const Symbols&) = delete;

  // What is kept has its secrets masked, is cut if it is very long, and may be merged with others.
  StringId Intern(std::string_view text);
  StackId Intern(const Frame& frame);
  ScopeId Intern(const Scope& scope);

  std::string_view text(StringId id) const { return strings_[id]; }
  const Frame& frame(StackId id) const { return frames_[id]; }
  const Scope& scope(ScopeId id) const { return scopes_[id]; }
  size_t stack_count() const { return frames_.size(); }

 private:
  StringId Keep(std::string_view text);

  NameMerger merger_;
  std::deque<std::string> strings_;
  std::deque<Frame> frames_;
  std::deque<Scope> scopes_;
  absl::flat_hash_map<std::string_view, StringId> string_ids_;
  absl::flat_hash_map<Frame, StackId> frame_ids_;
  absl::flat_hash_map<Scope, ScopeId> scope_ids_;
};

}  // namespace vramshim
