// The few PyTorch and libstdc++ types that cross our hooks, as they lie in memory. They are the
// same in every version that has them, which is why the shim needs none of PyTorch's headers.
#pragma once

#include <cstddef>
#include <cstdint>

namespace vramshim::shim::torch {

inline constexpr char kC10[] = "libc10.so";
inline constexpr char kC10Cuda[] = "libc10_cuda.so";
inline constexpr char kTorchCpu[] = "libtorch_cpu.so";
inline constexpr char kTorchCuda[] = "libtorch_cuda.so";

// Macros, because they also have to serve in assembler names.
#define VRAMSHIM_STRING "RKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE"
#define VRAMSHIM_OLD_STRING "RKSs"
#define VRAMSHIM_REPORT_MEMORY_USAGE "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"

struct Device {
  static constexpr int8_t kCuda = 1;
  int8_t type;
  int8_t index;
};

enum class Action : uint32_t {
  kAlloc,
  kFreeRequested,
  kFreeCompleted,
  kSegmentAlloc,
  kSegmentFree,
  kSegmentMap,
  kSegmentUnmap,
  kSnapshot,
  kOom,
};

// The start of the caching allocator's TraceEntry.
struct TraceEntry {
  Action action;
  uint8_t device;
  uint64_t address;  // For kOom, the device's free bytes.
  const void* context[2];
  uint64_t stream;
  uint64_t size;  // Of a block, as it was requested.
  // With AllocatorSlots::has_pools, the pool's two words and then the time. Else only the time,
  // which is a value of the processor's tick counter.
  uint64_t tail[3];
};
static_assert(offsetof(TraceEntry, tail) == 48);

// A pool's id as records hold it. All ones if it does not fit.
constexpr uint64_t PackPool(uint64_t first, uint64_t second) {
  return (first | second) >> 32 == 0 ? first << 32 | second : UINT64_MAX;
}

// A std::function without state. One that is passed by value is passed by address.
template <typename... Arguments>
struct StdFunction {
  using Invoker = void (*)(const void* storage, const Arguments&...);

  explicit StdFunction(Invoker function) : invoker(function) {}

  // Serves for copying, destroying and asking for the target alike.
  static bool Manage(void** destination, const void* /*source*/, int /*operation*/) {
    *destination = nullptr;
    return false;
  }

  void* storage[2] = {};
  bool (*manager)(void**, const void*, int) = Manage;
  Invoker invoker;
};

// A class with a destructor, which is returned through a hidden pointer and never copied.
template <size_t kWords>
struct Returned {
  Returned() = default;
  Returned(const Returned&) = delete;
  Returned& operator=(const Returned&) = delete;
  ~Returned() {}  // NOLINT(modernize-use-equals-default): a trivial one changes the convention.

  void* words[kWords] = {};
};
using UniquePointer = Returned<1>;
using Vector = Returned<3>;
using DataPointer = Returned<4>;

// A std::string starts with its characters' address in both of libstdc++'s ABIs.
struct StdString {
  const char* characters;
};

struct RecordFunction;

struct RecordFunctionCallback {
  static constexpr size_t kOperatorScope = 0;
  static constexpr size_t kBackwardScope = 1;
  static constexpr size_t kUserScope = 7;

  UniquePointer (*start)(const RecordFunction*) = nullptr;
  void (*end)(const RecordFunction*, void* context) = nullptr;
  double sampling_probability = 1.0;
  bool scopes[10] = {};
  bool needs[6] = {};  // Inputs, outputs and ids; the rest is padding.
};
static_assert(sizeof(RecordFunctionCallback) == 40);

}  // namespace vramshim::shim::torch
