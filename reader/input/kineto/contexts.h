// What each thread was doing at any time: its scope and its Python stack.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "reader/input/kineto/trace.h"

namespace vramshim::kineto {

struct Context {
  ScopeId scope = 0;
  StackId stack = 0;
  bool in_backward = false;
  bool in_operator = false;
};

class Contexts {
 public:
  // Sorts the trace's ranges, and adds to its Symbols.
  explicit Contexts(Trace& trace);

  Context At(uint32_t thread, int64_t time_ns) const;
  const Context& Within(size_t range) const { return nodes_[range].context; }

 private:
  static constexpr size_t kNoParent = ~size_t{0};

  struct Node {
    Context context;
    size_t parent;
  };

  Context Enter(Context context, const Range& range);
  ScopeId Nest(ScopeId parent, std::string_view name, format::ScopeSource source);
  StackId Call(StackId caller, std::string_view frame);
  StackId ParseCallStack(StringId text);

  Trace& trace_;
  std::vector<Node> nodes_;  // One for each range.
  absl::flat_hash_map<StringId, StackId> call_stacks_;
};

}  // namespace vramshim::kineto
