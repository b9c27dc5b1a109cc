// A tool that does what the shim must not, to show that the simulator would tell: before each
// cuMemCreate it makes a context on that device and waits for it.
#include <cuda.h>
#include <dlfcn.h>

static const auto real = reinterpret_cast<decltype(&cuMemCreate)>(dlsym(RTLD_NEXT, "cuMemCreate"));

extern "C" CUresult cuMemCreate(CUmemGenericAllocationHandle* out, size_t size,
                                const CUmemAllocationProp* properties, unsigned long long flags) {
  CUcontext context = nullptr;
  cuDevicePrimaryCtxRetain(&context, properties->location.id);
  cuCtxSynchronize();
  return real(out, size, properties, flags);
}
