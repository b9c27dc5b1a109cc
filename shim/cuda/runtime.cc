#include "shim/cuda/runtime.h"

#include <cstdint>
#include <optional>

#include "shim/cuda/allocations.h"
#include "shim/cuda/devices.h"
#include "shim/cuda/events.h"
#include "shim/cuda/gaps.h"
#include "shim/cuda/real_call.h"
#include "shim/origin.h"
#include "shim/system/loader.h"
#include "shim/system/sampler.h"
#include "shim/system/settings.h"

namespace vramshim::shim::cuda {
namespace {

template <typename... Args>
using RealRuntime = RealCall<cudaError_t, Args...>;

recorder::Origin AsRuntimeOnly(recorder::Origin origin) {
  origin.flags |= format::kRuntimeOnly;
  return origin;
}

cudaError_t Malloc(RealRuntime<void**, size_t>& real, void** out, size_t size) {
  const cudaError_t result = real(out, size);
  const uint64_t address = result == cudaSuccess ? reinterpret_cast<uint64_t>(*out) : 0;
  // A process that merely probes for a GPU stays inert.
  if (address == 0 && result != cudaErrorMemoryAllocation && !recorder::Active()) return result;
  const uint8_t device = CurrentDevice();
  if (!RecordUseOf(device)) return result;

  const recorder::Origin origin = CaptureNativeOrigin(device);
  RecordCall(origin, "cudaMalloc", address, size, result);
  if (this_thread.saw_driver_call) return result;
  if (result != cudaSuccess) {
    // No gap: the runtime refuses some requests itself, and may fail to make its context.
    RecordFailure(AsRuntimeOnly(origin), size, format::Family::kLinear, result);
  } else if (address != 0) {
    CUcontext context = CurrentContext();
    allocations.Lock()->Add(AsRuntimeOnly(origin), address, size, context);
    WriteRuntimeOnlyGap();
  }
  return result;
}

void FreeIfStillThere(const recorder::Origin& origin, uint64_t address, uint64_t serial) {
  const auto live = allocations.Lock();
  const std::optional<Allocation> now = live->Find(address);
  if (now && now->serial == serial) live->Free(origin, address);
}

cudaError_t Free(RealRuntime<void*>& real, void* pointer) {
  if (pointer == nullptr || !recorder::Active()) return real(pointer);
  const auto address = reinterpret_cast<uint64_t>(pointer);
  const std::optional<Allocation> known = allocations.Lock()->Find(address);
  const recorder::Origin origin = CaptureNativeOrigin(known ? known->device : format::kNoDevice);

  // The driver's hook is expected to end what it began.
  const bool is_ours = known && known->is_runtime_only;
  if (is_ours) FreeIfStillThere(AsRuntimeOnly(origin), address, known->serial);
  const cudaError_t result = real(pointer);
  if (result != cudaSuccess) {
    if (is_ours) allocations.Lock()->Restore(AsRuntimeOnly(origin), address, *known);
  } else if (known && !is_ours && !this_thread.saw_driver_call) {
    FreeIfStillThere(AsRuntimeOnly(origin), address, known->serial);
    WriteRuntimeOnlyGap();
  }
  RecordCall(origin, "cudaFree", address, known ? known->size : format::kUnknown, result);
  return result;
}

template <auto kHandler, typename... Args>
cudaError_t Forward(const char* symbol, const void* caller, Args... args) {
  const auto function = reinterpret_cast<cudaError_t (*)(Args...)>(FindNext(symbol, caller));
  if (function == nullptr) return cudaErrorSharedObjectSymbolNotFound;
  if (Disabled() || this_thread.is_in_runtime_hook || this_thread.is_in_driver_hook) {
    return function(args...);
  }
  const MemoryCall in_flight;
  RealRuntime<Args...> real(function);
  this_thread.is_in_runtime_hook = true;
  this_thread.saw_driver_call = false;
  const cudaError_t result = kHandler(real, args...);
  this_thread.is_in_runtime_hook = false;
  return result;
}

}  // namespace

cudaError_t RuntimeMalloc(const char* symbol, const void* caller, void** out, size_t size) {
  return Forward<Malloc>(symbol, caller, out, size);
}

cudaError_t RuntimeFree(const char* symbol, const void* caller, void* pointer) {
  return Forward<Free>(symbol, caller, pointer);
}

}  // namespace vramshim::shim::cuda
