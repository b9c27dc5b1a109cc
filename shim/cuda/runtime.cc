#include "shim/cuda/runtime.h"

#include <cstdint>

#include "shim/cuda/arrays.h"
#include "shim/cuda/pools.h"

namespace vramshim::shim::cuda {
namespace {

using format::Family;

ArrayShape ShapeOf(const cudaChannelFormatDesc* element, cudaExtent extent, unsigned flags,
                   unsigned levels = 1) {
  if (element == nullptr) return {};
  uint64_t bits = 0;
  for (const int channel : {element->x, element->y, element->z, element->w}) {
    bits += static_cast<unsigned>(channel);
  }
  return {extent.width, extent.height, extent.depth, bits, flags, levels};
}

}  // namespace

void RuntimeMalloc(const Call& call, void** out, size_t size) {
  RecordOwned(call, OutputOf(call, out), Family::kLinear, size);
}

void RuntimeMallocPitch(const Call& call, void** out, size_t* pitch, size_t width, size_t height) {
  CUdeviceptr address = OutputOf(call, out);
  MemAllocPitch(call, &address, pitch, width, height);
}

void RuntimeMalloc3D(const Call& call, cudaPitchedPtr* out, cudaExtent extent) {
  cudaPitchedPtr made = call.succeeded() && out != nullptr ? *out : cudaPitchedPtr{};
  RuntimeMallocPitch(call, &made.ptr, &made.pitch, extent.width,
                     Times(extent.height, extent.depth));
}

void RuntimeMallocManaged(const Call& call, void** out, size_t size) {
  RecordOwned(call, OutputOf(call, out), Family::kManaged, size);
}

PendingFree RuntimeFree(const Call& call, void* address) { return {call, KeyOf(address)}; }

void RuntimeMallocArray(const Call& call, cudaArray_t* out, const cudaChannelFormatDesc* element,
                        size_t width, size_t height, unsigned flags) {
  RuntimeMalloc3DArray(call, out, element, {width, height, 0}, flags);
}

void RuntimeMalloc3DArray(const Call& call, cudaArray_t* out, const cudaChannelFormatDesc* element,
                          cudaExtent extent, unsigned flags) {
  RecordArray(call, OutputOf(call, out), ShapeOf(element, extent, flags));
}

void RuntimeMallocMipmappedArray(const Call& call, cudaMipmappedArray_t* out,
                                 const cudaChannelFormatDesc* element, cudaExtent extent,
                                 unsigned levels, unsigned flags) {
  RecordArray(call, OutputOf(call, out), ShapeOf(element, extent, flags, levels));
}

void RuntimeMallocAsync(const Call& call, void** out, size_t size, cudaStream_t stream) {
  RecordPooled(call, OutputOf(call, out), size, nullptr, stream);
}

void RuntimeMallocFromPoolAsync(const Call& call, void** out, size_t size, cudaMemPool_t pool,
                                cudaStream_t stream) {
  RecordPooled(call, OutputOf(call, out), size, pool, stream);
}

PendingFree RuntimeFreeAsync(const Call& call, void* address, cudaStream_t stream) {
  return MemFreeAsync(call, KeyOf(address), stream);
}

}  // namespace vramshim::shim::cuda
