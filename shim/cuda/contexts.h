// A new context starts the recording. One that ends takes its allocations with it, though not
// virtual memory, which belongs to no context.
#pragma once

#include <cuda.h>

#include "shim/cuda/real_call.h"

namespace vramshim::shim::cuda {

CUresult CtxCreate(Real<CUcontext*, unsigned, CUdevice>& real, CUcontext* out, unsigned flags,
                   CUdevice device);
CUresult CtxCreateV3(Real<CUcontext*, void*, int, unsigned, CUdevice>& real, CUcontext* out,
                     void* affinities, int count, unsigned flags, CUdevice device);
CUresult CtxCreateV4(Real<CUcontext*, void*, unsigned, CUdevice>& real, CUcontext* out,
                     void* parameters, unsigned flags, CUdevice device);
CUresult CtxDestroy(Real<CUcontext>& real, CUcontext context);
CUresult CtxAttach(Real<CUcontext*, unsigned>& real, CUcontext* out, unsigned flags);
CUresult CtxDetach(Real<CUcontext>& real, CUcontext context);

CUresult PrimaryRetain(Real<CUcontext*, CUdevice>& real, CUcontext* out, CUdevice device);
CUresult PrimaryRelease(Real<CUdevice>& real, CUdevice device);
CUresult PrimaryReset(Real<CUdevice>& real, CUdevice device);

}  // namespace vramshim::shim::cuda
