// What a program tells its framework's allocator, beyond its requests and frees. With
// record_kinds.h, this specifies what records say.
#pragma once

#include <cstdint>
#include <string_view>

#include "recorder/record_kinds.h"

namespace vramshim::format {

inline constexpr Kind kAllocatorCallKind{29};

// With what `argument` holds. A reader skips those that it does not know.
enum class AllocatorFunction : uint8_t {
  // A private pool, zero for all that can be released, or kUnknown. It has kNoDevice, and follows
  // the releases that it made, if any.
  kEmptyCache,
  kSetMemoryFraction,  // The bits of a double.
  // A pool. Each use holds it until a release. Whoever made it may hold it too, unrecorded.
  kUsePool,
  kReleasePool,
  // The bytes that the program asked for, or kUnknown. Precedes an Oom on the same thread.
  kFailedRequest,
};

struct AllocatorCall {
  static constexpr Layout kLayout{kAllocatorCallKind};
  uint64_t function, argument;
};

}  // namespace vramshim::format

namespace vramshim::fact {

// kLayerOn if AllocatorCall records are written, or a sentence that says why not.
inline constexpr std::string_view kAllocatorCalls = "allocator.calls";
// About the record's device: the latest that the program set, as a decimal fraction.
inline constexpr std::string_view kMemoryFraction = "device.memory_fraction";

}  // namespace vramshim::fact
