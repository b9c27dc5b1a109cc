#include "shim/cuda/contexts.h"

#include <cstdint>
#include <string_view>

#include "shim/cuda/allocations.h"
#include "shim/cuda/devices.h"
#include "shim/cuda/events.h"
#include "shim/system/sampler.h"

namespace vramshim::shim::cuda {
namespace {

uint64_t KeyOf(CUcontext context) { return reinterpret_cast<uint64_t>(context); }

bool IsInPrimary(const Allocation& allocation, CUdevice device) {
  return allocation.context == nullptr && allocation.device == DeviceNumber(device);
}

// Whether there now is a context, and a recording of it.
bool RecordStart(std::string_view function, CUresult result, CUdevice ordinal) {
  const uint8_t device = DeviceNumber(ordinal);
  if (result == CUDA_SUCCESS) {
    SampleSoon();
    return RecordUseOf(device);
  }
  if (ShouldRecordFailure(result, device)) {
    RecordCall(DriverOrigin(device), function, 0, format::kUnknown, result);
    if (result == CUDA_ERROR_OUT_OF_MEMORY) SampleNow();
  }
  return false;
}

CUresult Created(CUresult result, const CUcontext* out, CUdevice device) {
  if (RecordStart("cuCtxCreate", result, device)) {
    allocations.Lock()->created_contexts().Put(KeyOf(*out), 1);
  }
  return result;
}

// Returns the new usage count, or -1 for a context that is not known.
int ChangeUsage(CUcontext context, int change) {
  const auto live = allocations.Lock();
  int* const usage = live->created_contexts().Find(KeyOf(context));
  if (usage == nullptr) return -1;
  return *usage += change;
}

// The frees are committed before the call, and cancelled if it fails.
template <typename Predicate, typename Call>
CUresult EndAllocations(std::string_view function, Predicate matches, Call call) {
  const recorder::Origin origin = DriverOrigin();
  KeyedList<Allocation> freed;
  allocations.Lock()->FreeAll(origin, matches, freed);
  const CUresult result = call();
  if (result != CUDA_SUCCESS) {
    for (const auto& [address, allocation] : freed) {
      allocations.Lock()->Restore(origin, address, allocation);
    }
  }
  RecordCall(origin, function, 0, format::kUnknown, result);
  return result;
}

CUresult Destroy(std::string_view function, Real<CUcontext>& real, CUcontext context) {
  const int usage = ChangeUsage(context, 0);
  if (usage < 0) return real(context);
  // Forgotten first: another thread may be given the same handle before the call returns.
  allocations.Lock()->created_contexts().Erase(KeyOf(context));
  const CUresult result = EndAllocations(
      function, [&](const Allocation& allocation) { return allocation.context == context; },
      [&] { return real(context); });
  if (result != CUDA_SUCCESS) allocations.Lock()->created_contexts().Put(KeyOf(context), usage);
  return result;
}

}  // namespace

CUresult CtxCreate(Real<CUcontext*, unsigned, CUdevice>& real, CUcontext* out, unsigned flags,
                   CUdevice device) {
  return Created(real(out, flags, device), out, device);
}

CUresult CtxCreateV3(Real<CUcontext*, void*, int, unsigned, CUdevice>& real, CUcontext* out,
                     void* affinities, int count, unsigned flags, CUdevice device) {
  return Created(real(out, affinities, count, flags, device), out, device);
}

CUresult CtxCreateV4(Real<CUcontext*, void*, unsigned, CUdevice>& real, CUcontext* out,
                     void* parameters, unsigned flags, CUdevice device) {
  return Created(real(out, parameters, flags, device), out, device);
}

CUresult CtxDestroy(Real<CUcontext>& real, CUcontext context) {
  return recorder::Active() ? Destroy("cuCtxDestroy", real, context) : real(context);
}

CUresult CtxAttach(Real<CUcontext*, unsigned>& real, CUcontext* out, unsigned flags) {
  const CUresult result = real(out, flags);
  if (result == CUDA_SUCCESS && recorder::Active()) ChangeUsage(*out, 1);
  return result;
}

CUresult CtxDetach(Real<CUcontext>& real, CUcontext context) {
  if (!recorder::Active()) return real(context);
  if (ChangeUsage(context, 0) == 1) return Destroy("cuCtxDetach", real, context);
  const CUresult result = real(context);
  if (result == CUDA_SUCCESS) ChangeUsage(context, -1);
  return result;
}

CUresult PrimaryRetain(Real<CUcontext*, CUdevice>& real, CUcontext* out, CUdevice device) {
  const CUresult result = real(out, device);
  RecordStart("cuDevicePrimaryCtxRetain", result, device);
  return result;
}

// Only the driver knows which release is the last, so these frees are written after the call.
CUresult PrimaryRelease(Real<CUdevice>& real, CUdevice device) {
  if (!recorder::Active()) return real(device);
  const uint64_t last_serial = allocations.Lock()->last_serial();
  const CUresult result = real(device);
  if (result != CUDA_SUCCESS || !IsPrimaryContextGone(device)) return result;
  return EndAllocations(
      "cuDevicePrimaryCtxRelease",
      [&](const Allocation& allocation) {
        return IsInPrimary(allocation, device) && allocation.serial <= last_serial;
      },
      [&] { return result; });
}

CUresult PrimaryReset(Real<CUdevice>& real, CUdevice device) {
  if (!recorder::Active()) return real(device);
  return EndAllocations(
      "cuDevicePrimaryCtxReset",
      [&](const Allocation& allocation) { return IsInPrimary(allocation, device); },
      [&] { return real(device); });
}

}  // namespace vramshim::shim::cuda
