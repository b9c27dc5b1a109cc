#include "shim/cuda/arrays.h"

#include <algorithm>

#include "shim/cuda/events.h"

namespace vramshim::shim::cuda {
namespace {

uint64_t ArrayKey(uint64_t handle) { return handle == 0 ? 0 : handle | kArrayKeys; }

uint64_t ElementBits(CUarray_format format, uint64_t channels) {
  switch (format) {
    case CU_AD_FORMAT_UNSIGNED_INT32:
    case CU_AD_FORMAT_SIGNED_INT32:
    case CU_AD_FORMAT_FLOAT:
      return 32 * channels;
    case CU_AD_FORMAT_UNSIGNED_INT16:
    case CU_AD_FORMAT_SIGNED_INT16:
    case CU_AD_FORMAT_HALF:
    case CU_AD_FORMAT_UNORM_INT16X1 ... CU_AD_FORMAT_UNORM_INT16X4:
    case CU_AD_FORMAT_SNORM_INT16X1 ... CU_AD_FORMAT_SNORM_INT16X4:
      return 16 * channels;
    case CU_AD_FORMAT_BC1_UNORM ... CU_AD_FORMAT_BC1_UNORM_SRGB:
    case CU_AD_FORMAT_BC4_UNORM ... CU_AD_FORMAT_BC4_SNORM:
      return 4;
    case CU_AD_FORMAT_BC2_UNORM ... CU_AD_FORMAT_BC3_UNORM_SRGB:
    case CU_AD_FORMAT_BC5_UNORM ... CU_AD_FORMAT_BC7_UNORM_SRGB:
      return 8;
    case CU_AD_FORMAT_NV12:
      return 12;
    default:  // Exact for 8-bit channels, and within a factor of two for the other video formats.
      return 8 * channels;
  }
}

uint64_t SizeOf(ArrayShape shape) {
  // These are backed later, by virtual memory, which is counted as such.
  if ((shape.flags & (CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING)) != 0) return 0;
  const bool depth_is_layers = (shape.flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP)) != 0;
  const auto at_least_one = [](uint64_t extent) { return std::max<uint64_t>(extent, 1); };
  uint64_t size = 0;
  for (unsigned level = 0; level < at_least_one(shape.levels); ++level) {
    const uint64_t elements = Times(Times(at_least_one(shape.width), at_least_one(shape.height)),
                                    at_least_one(shape.depth));
    size += Times(elements, shape.element_bits) / 8;
    shape.width /= 2;
    shape.height /= 2;
    if (!depth_is_layers) shape.depth /= 2;
    if (shape.width == 0 && shape.height == 0 && (depth_is_layers || shape.depth == 0)) break;
  }
  return size;
}

ArrayShape ShapeOf(const CUDA_ARRAY3D_DESCRIPTOR* shape, unsigned levels) {
  if (shape == nullptr) return {};
  return {shape->Width, shape->Height, shape->Depth, ElementBits(shape->Format, shape->NumChannels),
          shape->Flags, levels};
}

}  // namespace

void RecordArray(const Call& call, uint64_t handle, const ArrayShape& shape) {
  RecordOwned(call, ArrayKey(handle), format::Family::kArray, SizeOf(shape));
}

void ArrayCreate(const Call& call, CUarray* out, const CUDA_ARRAY_DESCRIPTOR* shape) {
  ArrayShape flat;
  if (shape != nullptr) {
    flat = {shape->Width, shape->Height, 0, ElementBits(shape->Format, shape->NumChannels)};
  }
  RecordArray(call, OutputOf(call, out), flat);
}

void Array3DCreate(const Call& call, CUarray* out, const CUDA_ARRAY3D_DESCRIPTOR* shape) {
  RecordArray(call, OutputOf(call, out), ShapeOf(shape, 1));
}

void MipmappedArrayCreate(const Call& call, CUmipmappedArray* out,
                          const CUDA_ARRAY3D_DESCRIPTOR* shape, unsigned levels) {
  RecordArray(call, OutputOf(call, out), ShapeOf(shape, levels));
}

PendingFree ArrayDestroy(const Call& call, void* handle) { return {call, ArrayKey(KeyOf(handle))}; }

}  // namespace vramshim::shim::cuda
