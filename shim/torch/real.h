// The PyTorch function that a hook hides.
#pragma once

#include <atomic>
#include <cstdlib>

#include "shim/system/loader.h"

namespace vramshim::shim::torch {

template <typename Function>
class Real {
 public:
  constexpr Real(const char* library, const char* name) : library_(library), name_(name) {}

  Function* For(const void* caller) {
    Function* const known = function_.load(std::memory_order_relaxed);
    return known != nullptr ? known : Find(caller);
  }

 private:
  [[gnu::noinline]] Function* Find(const void* caller) {
    void* found = FindNext(name_, caller);
    if (found == nullptr) found = FindInLibrary(library_, name_);
    if (found == nullptr) std::abort();  // As the loader would have ended the caller.
    function_.store(reinterpret_cast<Function*>(found), std::memory_order_relaxed);
    return reinterpret_cast<Function*>(found);
  }

  const char* library_;
  const char* name_;
  std::atomic<Function*> function_ = nullptr;
};

template <typename Function>
bool Find(Function& function, const char* library, const char* name) {
  function = reinterpret_cast<Function>(FindInLibrary(library, name));
  return function != nullptr;
}

}  // namespace vramshim::shim::torch
