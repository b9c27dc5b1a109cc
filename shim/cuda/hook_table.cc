#include "shim/cuda/hook_table.h"

#include <cuda.h>
#include <driver_types.h>

#include <cstddef>

#include "shim/cuda/contexts.h"
#include "shim/cuda/linear_memory.h"
#include "shim/cuda/resolver.h"
#include "shim/cuda/runtime.h"
#include "shim/cuda/virtual_memory.h"
#include "shim/cuda/wrappers.h"

namespace vramshim::shim::cuda {
namespace {

template <auto kHandler>
constexpr auto kWrap = &Wrappers<kHandler>::Wrap;

// Versions and signatures are those of cudaTypedefs.h.
constexpr Hook kHooks[] = {
    {"cuGetProcAddress", 11030, "cuGetProcAddress", kWrap<GetProcAddress>},
    {"cuGetProcAddress", 12000, "cuGetProcAddress_v2", kWrap<GetProcAddressV2>},

    {"cuMemAlloc", 3020, "cuMemAlloc_v2", kWrap<MemAlloc>},
    {"cuMemFree", 3020, "cuMemFree_v2", kWrap<MemFree>},

    {"cuMemCreate", 10020, "cuMemCreate", kWrap<MemCreate>},
    {"cuMemRelease", 10020, "cuMemRelease", kWrap<MemRelease>},
    {"cuMemRetainAllocationHandle", 11000, "cuMemRetainAllocationHandle", kWrap<MemRetain>},
    {"cuMemMap", 10020, "cuMemMap", kWrap<MemMap>},
    {"cuMemUnmap", 10020, "cuMemUnmap", kWrap<MemUnmap>},

    {"cuCtxCreate", 2000, "cuCtxCreate", kWrap<CtxCreate>},
    {"cuCtxCreate", 3020, "cuCtxCreate_v2", kWrap<CtxCreate>},
    {"cuCtxCreate", 11040, "cuCtxCreate_v3", kWrap<CtxCreateV3>},
    {"cuCtxCreate", 12050, "cuCtxCreate_v4", kWrap<CtxCreateV4>},
    {"cuCtxDestroy", 2000, "cuCtxDestroy", kWrap<CtxDestroy>},
    {"cuCtxDestroy", 4000, "cuCtxDestroy_v2", kWrap<CtxDestroy>},
    {"cuCtxAttach", 2000, "cuCtxAttach", kWrap<CtxAttach>},
    {"cuCtxDetach", 2000, "cuCtxDetach", kWrap<CtxDetach>},
    {"cuDevicePrimaryCtxRetain", 7000, "cuDevicePrimaryCtxRetain", kWrap<PrimaryRetain>},
    {"cuDevicePrimaryCtxRelease", 7000, "cuDevicePrimaryCtxRelease", kWrap<PrimaryRelease>},
    {"cuDevicePrimaryCtxRelease", 11000, "cuDevicePrimaryCtxRelease_v2", kWrap<PrimaryRelease>},
    {"cuDevicePrimaryCtxReset", 7000, "cuDevicePrimaryCtxReset", kWrap<PrimaryReset>},
    {"cuDevicePrimaryCtxReset", 11000, "cuDevicePrimaryCtxReset_v2", kWrap<PrimaryReset>},
};

}  // namespace

std::span<const Hook> Hooks() { return kHooks; }

bool IsRuntimeHook(std::string_view symbol) {
  return symbol == "cudaMalloc" || symbol == "cudaFree";
}

// Exports, for code that is linked against the driver or a runtime: only the ABIs that CUDA 11
// and later compile to. exports.map lists them too. The assembler label keeps each clear of the
// declarations and renaming macros in cuda.h.
#define VRAMSHIM_EXPORT(Result, symbol, forward, parameters, ...)                  \
  [[gnu::visibility("default")]] Result Exported_##symbol parameters asm(#symbol); \
  Result Exported_##symbol parameters {                                            \
    return forward(#symbol, __builtin_return_address(0), __VA_ARGS__);             \
  }

#undef cuGetProcAddress
#define VRAMSHIM_DRIVER_EXPORT(symbol, handler, ...) \
  VRAMSHIM_EXPORT(CUresult, symbol, Wrappers<handler>::Forward, __VA_ARGS__)

// clang-format off
VRAMSHIM_EXPORT(cudaError_t, cudaMalloc, RuntimeMalloc, (void** out, size_t size), out, size)
VRAMSHIM_EXPORT(cudaError_t, cudaFree, RuntimeFree, (void* address), address)

VRAMSHIM_DRIVER_EXPORT(cuGetProcAddress, GetProcAddress,
    (const char* name, void** out, int version, cuuint64_t flags), name, out, version, flags)
VRAMSHIM_DRIVER_EXPORT(cuGetProcAddress_v2, GetProcAddressV2,
    (const char* name, void** out, int version, cuuint64_t flags, void* status),
    name, out, version, flags, status)

VRAMSHIM_DRIVER_EXPORT(cuMemAlloc_v2, MemAlloc, (CUdeviceptr* out, size_t size), out, size)
VRAMSHIM_DRIVER_EXPORT(cuMemFree_v2, MemFree, (CUdeviceptr address), address)

VRAMSHIM_DRIVER_EXPORT(cuMemCreate, MemCreate,
    (Handle* out, size_t size, const CUmemAllocationProp* properties, Flags flags),
    out, size, properties, flags)
VRAMSHIM_DRIVER_EXPORT(cuMemRelease, MemRelease, (Handle handle), handle)
VRAMSHIM_DRIVER_EXPORT(cuMemRetainAllocationHandle, MemRetain,
    (Handle* out, void* address), out, address)
VRAMSHIM_DRIVER_EXPORT(cuMemMap, MemMap,
    (CUdeviceptr address, size_t size, size_t offset, Handle handle, Flags flags),
    address, size, offset, handle, flags)
VRAMSHIM_DRIVER_EXPORT(cuMemUnmap, MemUnmap, (CUdeviceptr address, size_t size), address, size)

VRAMSHIM_DRIVER_EXPORT(cuCtxCreate_v2, CtxCreate,
    (CUcontext* out, unsigned flags, CUdevice device), out, flags, device)
VRAMSHIM_DRIVER_EXPORT(cuCtxCreate_v3, CtxCreateV3,
    (CUcontext* out, void* affinities, int count, unsigned flags, CUdevice device),
    out, affinities, count, flags, device)
VRAMSHIM_DRIVER_EXPORT(cuCtxCreate_v4, CtxCreateV4,
    (CUcontext* out, void* parameters, unsigned flags, CUdevice device),
    out, parameters, flags, device)
VRAMSHIM_DRIVER_EXPORT(cuCtxDestroy_v2, CtxDestroy, (CUcontext context), context)
VRAMSHIM_DRIVER_EXPORT(cuCtxAttach, CtxAttach, (CUcontext* out, unsigned flags), out, flags)
VRAMSHIM_DRIVER_EXPORT(cuCtxDetach, CtxDetach, (CUcontext context), context)
VRAMSHIM_DRIVER_EXPORT(cuDevicePrimaryCtxRetain, PrimaryRetain,
    (CUcontext* out, CUdevice device), out, device)
VRAMSHIM_DRIVER_EXPORT(cuDevicePrimaryCtxRelease_v2, PrimaryRelease, (CUdevice device), device)
VRAMSHIM_DRIVER_EXPORT(cuDevicePrimaryCtxReset_v2, PrimaryReset, (CUdevice device), device)
// clang-format on

}  // namespace vramshim::shim::cuda
