#include "shim/cuda/linear_memory.h"

#include <optional>

#include "shim/cuda/allocations.h"
#include "shim/cuda/devices.h"
#include "shim/cuda/events.h"

namespace vramshim::shim::cuda {

CUresult MemAlloc(Real<CUdeviceptr*, size_t>& real, CUdeviceptr* out, size_t size) {
  const CUresult result = real(out, size);
  this_thread.saw_driver_call = true;
  const uint8_t device = CurrentDevice();
  if (result != CUDA_SUCCESS) {
    if (ShouldRecordFailure(result, device)) {
      RecordFailure(DriverOrigin(device), size, format::Family::kLinear, result);
    }
  } else if (*out != 0 && RecordUseOf(device)) {
    const recorder::Origin origin = DriverOrigin(device);
    CUcontext context = CurrentContext();
    allocations.Lock()->Add(origin, *out, size, context);
  }
  return result;
}

CUresult MemFree(Real<CUdeviceptr>& real, CUdeviceptr address) {
  this_thread.saw_driver_call = true;
  if (address == 0 || !recorder::Active()) return real(address);

  recorder::Origin origin = DriverOrigin();
  const std::optional<Allocation> freed = allocations.Lock()->Free(origin, address);
  const CUresult result = real(address);
  if (freed && result == CUDA_SUCCESS) return result;
  if (freed) {
    allocations.Lock()->Restore(origin, address, *freed);
    origin.device = freed->device;
  }
  RecordCall(origin, "cuMemFree", address, freed ? freed->size : format::kUnknown, result);
  return result;
}

}  // namespace vramshim::shim::cuda
