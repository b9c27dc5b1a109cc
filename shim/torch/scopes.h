// Each thread's open scopes.
#pragma once

#include <cstdint>
#include <string_view>

#include "recorder/record_kinds.h"

namespace vramshim::shim::torch {

// `key` is any address that stands for the scope until it is closed. False if there is no room.
bool OpenScope(const void* key, std::string_view name, format::ScopeSource source);

enum class Closed : uint8_t { kOptimizerCall, kOther };

// Scopes may be closed in any order, and by any thread. Unknown keys are ignored.
Closed CloseScope(const void* key);

// An optimizer call that this thread's exception will leave completes no step.
void NoteOomInScopes();

format::Id CurrentScope();

// A scope of another thread, under which this one works until it opens a further scope.
struct BorrowedScope {
  format::Id id;
  const void* on_top_of;
};
BorrowedScope& ThisThreadsBorrowedScope();
void BorrowScope(format::Id id);

}  // namespace vramshim::shim::torch
