#include "shim/torch/scopes.h"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstring>
#include <span>

#include "recorder/definitions.h"
#include "recorder/hash.h"
#include "shim/torch/steps.h"

namespace vramshim::shim::torch {
namespace {

constexpr size_t kMaxOpenScopes = 1024;
constexpr uint32_t kMaxNesting = 64;
constexpr size_t kMaxName = 208;
constexpr uint64_t kScopeSeed = 0x73636f7065730000;
constexpr std::string_view kOptimizerStep = "Optimizer.step#";

// It keeps its name, because a scope can outlast the id that it was given.
struct Scope {
  Scope* below;
  uint64_t hash;
  format::Id borrowed_parent;  // If not zero, the parent instead of `below`.
  uint32_t nesting;
  format::ScopeSource source;
  bool in_optimizer_step;
  bool ran_out_of_memory;
  uint16_t name_size;
  char name[kMaxName];
};

// Shared, since thread-local storage is scarce in a preload. A key is null while its scope is
// free, and the scope's own address once it is closed and waits for its thread to take it off.
constinit Scope scopes[kMaxOpenScopes] = {};
constinit std::atomic<const void*> keys[kMaxOpenScopes] = {};
// Most keys that are closed were never opened, so the search for them has to be short.
constinit std::atomic<size_t> ever_used = 0;

constinit thread_local Scope* top = nullptr;
constinit thread_local BorrowedScope borrowed = {};

std::atomic<const void*>& KeyOf(const Scope* scope) { return keys[scope - scopes]; }

Scope* Claim(const void* key) {
  for (Scope& scope : scopes) {
    const void* free = nullptr;
    if (KeyOf(&scope).load(std::memory_order_relaxed) == nullptr &&
        KeyOf(&scope).compare_exchange_strong(free, key, std::memory_order_acquire)) {
      const size_t count = &scope - scopes + 1;
      for (size_t used = ever_used;
           used < count && !ever_used.compare_exchange_weak(used, count);) {
      }
      return &scope;
    }
  }
  return nullptr;
}

format::Id IdOf(const Scope& scope);

// NOLINTNEXTLINE(misc-no-recursion): at most kMaxNesting deep.
[[gnu::noinline]] format::Id Define(const Scope& scope) {
  const bool is_nested = scope.borrowed_parent == 0 && scope.below != nullptr;
  const format::Id id = recorder::Intern(
      format::Scope{.parent = is_nested ? IdOf(*scope.below) : scope.borrowed_parent,
                    .name = recorder::InternString({scope.name, scope.name_size}),
                    .source = static_cast<uint64_t>(scope.source)});
  if (id != 0) recorder::Remember(scope.hash, id);
  return id;
}

format::Id IdOf(const Scope& scope) {  // NOLINT(misc-no-recursion)
  const format::Id known = recorder::Lookup(scope.hash);
  return known != 0 ? known : Define(scope);
}

bool TopIsClosed() { return top != nullptr && KeyOf(top).load(std::memory_order_relaxed) == top; }

// Exits are written innermost first, so that the records always nest.
[[gnu::noinline]] void PopClosedScopes() {
  while (TopIsClosed()) {
    Scope* const scope = top;
    top = scope->below;
    if (borrowed.on_top_of == scope) borrowed.on_top_of = top;
    if (recorder::Active()) {
      recorder::Write({.scope = IdOf(*scope)}, format::ScopeExit{});
      if (scope->in_optimizer_step && !scope->ran_out_of_memory &&
          (top == nullptr || !top->in_optimizer_step)) {
        NoteOptimizerCall(top != nullptr ? IdOf(*top) : 0);
      }
    }
    KeyOf(scope).store(nullptr, std::memory_order_release);
  }
}

Scope* Find(const void* key) {
  for (Scope* scope = top; scope != nullptr; scope = scope->below) {
    if (KeyOf(scope).load(std::memory_order_relaxed) == key) return scope;
  }
  for (Scope& scope : std::span(scopes, ever_used.load(std::memory_order_relaxed))) {
    if (KeyOf(&scope).load(std::memory_order_relaxed) == key) return &scope;
  }
  return nullptr;
}

format::Id BorrowedParent() { return borrowed.on_top_of == top ? borrowed.id : 0; }

}  // namespace

bool OpenScope(const void* key, std::string_view name, format::ScopeSource source) {
  PopClosedScopes();
  if (top != nullptr && top->nesting == kMaxNesting) return false;
  Scope* const scope = Claim(key);
  if (scope == nullptr) return false;
  scope->below = top;
  scope->borrowed_parent = BorrowedParent();
  scope->nesting = top != nullptr ? top->nesting + 1 : 1;
  scope->source = source;
  scope->ran_out_of_memory = false;
  scope->in_optimizer_step =
      name.starts_with(kOptimizerStep) || (top != nullptr && top->in_optimizer_step);
  scope->name_size = static_cast<uint16_t>(std::min(name.size(), kMaxName));
  std::memcpy(scope->name, name.data(), scope->name_size);
  scope->hash = HashMix(HashMix(top != nullptr ? top->hash : kScopeSeed, HashText(name)),
                        uint64_t{scope->borrowed_parent} << 8 | static_cast<uint64_t>(source));
  top = scope;
  if (recorder::Active()) recorder::Write({.scope = IdOf(*scope)}, format::ScopeEnter{});
  return true;
}

Closed CloseScope(const void* key) {
  Closed closed = Closed::kOther;
  if (Scope* const scope = Find(key)) {
    if (std::string_view(scope->name, scope->name_size).starts_with(kOptimizerStep)) {
      closed = Closed::kOptimizerCall;
    }
    KeyOf(scope).store(scope, std::memory_order_relaxed);
  }
  if (TopIsClosed()) PopClosedScopes();
  return closed;
}

void NoteOomInScopes() {
  for (Scope* scope = top; scope != nullptr; scope = scope->below) scope->ran_out_of_memory = true;
}

format::Id CurrentScope() {
  if (TopIsClosed()) [[unlikely]] {
    PopClosedScopes();
  }
  const format::Id parent = BorrowedParent();
  return parent != 0 || top == nullptr ? parent : IdOf(*top);
}

BorrowedScope& ThisThreadsBorrowedScope() { return borrowed; }

void BorrowScope(format::Id id) { borrowed = {id, top}; }

}  // namespace vramshim::shim::torch
