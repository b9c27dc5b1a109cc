// Memory that passes between processes. It counts for the one that allocated it, so an import is
// only noted.
#pragma once

#include <cuda.h>

#include "shim/cuda/call.h"

namespace vramshim::shim::cuda {

void ExportPointer(const Call& call, void* out, CUdeviceptr address);
void ExportHandle(const Call& call, void* out, CUmemGenericAllocationHandle handle);

void ImportPointer(const Call& call, CUdeviceptr* out);
void ImportHandle(const Call& call, CUmemGenericAllocationHandle* out);
void CloseImport(const Call& call, CUdeviceptr address);

}  // namespace vramshim::shim::cuda
