// A pluggable allocator for PyTorch that can give its memory back and keep the addresses, as
// vLLM's sleep mode does.
#include <cuda.h>

#include <map>

namespace {

constexpr size_t kGranule = size_t{2} << 20;

std::map<CUdeviceptr, size_t> ranges;

void Back(CUdeviceptr address, size_t size) {
  const CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                          .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE}};
  const CUmemAccessDesc access = {properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CUmemGenericAllocationHandle handle = 0;
  cuMemCreate(&handle, size, &properties, 0);
  cuMemMap(address, size, 0, handle, 0);
  cuMemSetAccess(address, size, &access, 1);
  cuMemRelease(handle);
}

}  // namespace

extern "C" {

CUdeviceptr Allocate(size_t size, int /*device*/, CUstream /*stream*/) {
  size = (size + kGranule - 1) / kGranule * kGranule;
  CUdeviceptr address = 0;
  cuMemAddressReserve(&address, size, 0, 0, 0);
  Back(address, size);
  ranges[address] = size;
  return address;
}

void Free(CUdeviceptr address, size_t /*size*/, int /*device*/, CUstream /*stream*/) {
  const size_t size = ranges[address];
  cuMemUnmap(address, size);
  cuMemAddressFree(address, size);
  ranges.erase(address);
}

void Sleep() {
  for (const auto& [address, size] : ranges) cuMemUnmap(address, size);
}

void Wake() {
  for (const auto& [address, size] : ranges) Back(address, size);
}

}  // extern "C"
