#include "shim/cuda/virtual_memory.h"

#include <cstdint>

#include "shim/cuda/devices.h"
#include "shim/cuda/events.h"
#include "shim/cuda/guarded.h"
#include "shim/cuda/virtual_allocations.h"

namespace vramshim::shim::cuda {
namespace {

constinit Guarded<VirtualAllocations> virtual_allocations;

uint8_t DeviceOf(const CUmemAllocationProp* properties) {
  if (properties == nullptr || properties->location.type == CU_MEM_LOCATION_TYPE_INVALID) {
    return format::kNoDevice;
  }
  const CUmemLocation& location = properties->location;
  return location.type == CU_MEM_LOCATION_TYPE_DEVICE ? DeviceNumber(location.id)
                                                      : format::kHostDevice;
}

void RecordHandleCall(recorder::Origin origin, std::string_view function, Handle handle,
                      const PhysicalMemory& memory, CUresult result) {
  origin.device = memory.device;
  RecordCall(origin, function, handle,
             memory.key == format::kUnknown ? format::kUnknown : memory.size, result);
}

}  // namespace

CUresult MemCreate(Real<Handle*, size_t, const CUmemAllocationProp*, Flags>& real, Handle* out,
                   size_t size, const CUmemAllocationProp* properties, Flags flags) {
  const CUresult result = real(out, size, properties, flags);
  this_thread.saw_driver_call = true;
  const uint8_t device = DeviceOf(properties);
  if (result != CUDA_SUCCESS) {
    if (ShouldRecordFailure(result, device)) {
      RecordFailure(DriverOrigin(device), size, format::Family::kVirtual, result);
    }
  } else if (RecordUseOf(device)) {
    const recorder::Origin origin = DriverOrigin(device);
    virtual_allocations.Lock()->Create(origin, *out, size);
  }
  return result;
}

CUresult MemRelease(Real<Handle>& real, Handle handle) {
  if (!recorder::Active()) return real(handle);
  const recorder::Origin origin = DriverOrigin();
  const PhysicalMemory memory = virtual_allocations.Lock()->Release(origin, handle);
  const CUresult result = real(handle);
  if (result != CUDA_SUCCESS) virtual_allocations.Lock()->RestoreHandle(origin, handle, memory);
  RecordHandleCall(origin, "cuMemRelease", handle, memory, result);
  return result;
}

CUresult MemRetain(Real<Handle*, void*>& real, Handle* out, void* address) {
  const CUresult result = real(out, address);
  // A failure is no event: libraries call this to ask whether an address is virtual memory.
  if (result != CUDA_SUCCESS || !recorder::Active()) return result;
  const PhysicalMemory memory =
      virtual_allocations.Lock()->Retain(*out, reinterpret_cast<uint64_t>(address));
  RecordHandleCall(DriverOrigin(), "cuMemRetainAllocationHandle", *out, memory, result);
  return result;
}

CUresult MemMap(Real<CUdeviceptr, size_t, size_t, Handle, Flags>& real, CUdeviceptr address,
                size_t size, size_t offset, Handle handle, Flags flags) {
  const CUresult result = real(address, size, offset, handle, flags);
  if (!recorder::Active()) return result;
  const recorder::Origin origin = DriverOrigin();
  if (result == CUDA_SUCCESS) {
    virtual_allocations.Lock()->Map(origin, address, size, handle);
  } else {
    RecordCall(origin, "cuMemMap", address, size, result);
  }
  return result;
}

CUresult MemUnmap(Real<CUdeviceptr, size_t>& real, CUdeviceptr address, size_t size) {
  if (!recorder::Active()) return real(address, size);
  const recorder::Origin origin = DriverOrigin();
  KeyedList<Mapping> ended;
  virtual_allocations.Lock()->Unmap(origin, address, size, ended);
  const CUresult result = real(address, size);
  if (result != CUDA_SUCCESS) {
    for (const auto& [start, mapping] : ended) {
      virtual_allocations.Lock()->RestoreMapping(origin, start, mapping);
    }
    RecordCall(origin, "cuMemUnmap", address, size, result);
  }
  return result;
}

}  // namespace vramshim::shim::cuda
