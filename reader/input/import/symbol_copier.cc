#include "reader/input/import/symbol_copier.h"

namespace vramshim {

// Copying in order of id puts each parent before its children.
StackId SymbolCopier::CopyNewStack(StackId id) {
  while (stacks_.size() <= id) {
    Frame frame = from_.frame(stacks_.size());
    frame.parent = stacks_[frame.parent];
    frame.forward_stack = stacks_[frame.forward_stack];
    frame.function = CopyString(frame.function);
    frame.file = CopyString(frame.file);
    frame.build_id = CopyString(frame.build_id);
    stacks_.push_back(to_.Intern(frame));
  }
  return stacks_[id];
}

ScopeId SymbolCopier::CopyNewScope(ScopeId id) {
  while (scopes_.size() <= id) {
    Scope scope = from_.scope(scopes_.size());
    scope.parent = scopes_[scope.parent];
    scope.name = CopyString(scope.name);
    scopes_.push_back(to_.Intern(scope));
  }
  return scopes_[id];
}

}  // namespace vramshim
