// What a handler is told about the call that it records.
//
// A handler takes a Call and the call's arguments, or just the first few of them. It never makes
// the real call, so any route that sees a call start and end can drive it:
//
//   void Handler(const Call&, ...)      runs after the real call.
//   Pending Handler(const Call&, ...)   runs before it, as whatever ends memory must, and
//                                       pending.Finish(call) runs after it.
#pragma once

#include <cstdint>
#include <string_view>
#include <type_traits>

namespace vramshim::shim::cuda {

struct Call {
  std::string_view name;       // Without the suffixes of its ABI.
  bool is_per_thread = false;  // The null stream means the thread's own.
  bool is_runtime = false;
  void* function = nullptr;  // The real one.
  int result = 0;            // A CUresult or a cudaError_t, once it has returned.

  bool succeeded() const { return result == 0; }
};

template <typename Handle>
uint64_t KeyOf(Handle handle) {
  if constexpr (std::is_pointer_v<Handle>) {
    return reinterpret_cast<uint64_t>(handle);
  } else {
    return handle;
  }
}

// What the call returned through `out`, or zero: after a failure it may not be read.
template <typename Handle>
uint64_t OutputOf(const Call& call, const Handle* out) {
  return call.succeeded() && out != nullptr ? KeyOf(*out) : 0;
}

}  // namespace vramshim::shim::cuda
