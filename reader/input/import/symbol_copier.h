// For a source that reads its file once, with Symbols of its own, and streams it many times.
#pragma once

#include <vector>

#include "reader/input/symbols.h"

namespace vramshim {

// Takes an id in `from`, and gives that of the same thing in `to`.
class SymbolCopier {
 public:
  SymbolCopier(const Symbols& from, Symbols& to) : from_(from), to_(to) {}

  StringId CopyString(StringId id) { return to_.Intern(from_.text(id)); }
  StackId CopyStack(StackId id) { return IsCopied(stacks_, id) ? stacks_[id] : CopyNewStack(id); }
  ScopeId CopyScope(ScopeId id) { return IsCopied(scopes_, id) ? scopes_[id] : CopyNewScope(id); }

 private:
  static bool IsCopied(const std::vector<uint32_t>& ids, uint32_t id) { return id < ids.size(); }
  StackId CopyNewStack(StackId id);
  ScopeId CopyNewScope(ScopeId id);

  const Symbols& from_;
  Symbols& to_;
  std::vector<StackId> stacks_ = {0};
  std::vector<ScopeId> scopes_ = {0};
};

}  // namespace vramshim
