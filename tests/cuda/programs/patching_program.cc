// patching_program default|next|handle: overwrites the start of the cuMemFree that dlsym gives it
// with a jump to its own, as UCX does to keep its registration cache right. It then frees by each
// route, and prints how many frees it saw.
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string_view>

namespace {

using Free = CUresult (*)(CUdeviceptr);

// movabs $target, %rax; jmp *%rax. It holds whichever code is not in place.
unsigned char spare[12] = {0x48, 0xb8, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xe0};
Free patched;
int frees_seen = 0;

void TogglePatch() {
  std::swap_ranges(spare, spare + sizeof spare, reinterpret_cast<unsigned char*>(patched));
}

CUresult WatchFree(CUdeviceptr address) {
  ++frees_seen;
  TogglePatch();
  const CUresult result = patched(address);
  TogglePatch();
  return result;
}

void Patch(void* handle) {
  patched = reinterpret_cast<Free>(dlsym(handle, "cuMemFree_v2"));
  const auto start = reinterpret_cast<uintptr_t>(patched);
  const uintptr_t page = start - (start % getpagesize());
  if (mprotect(reinterpret_cast<void*>(page), start + sizeof spare - page,
               PROT_READ | PROT_WRITE | PROT_EXEC) != 0) {
    std::abort();
  }
  const Free target = WatchFree;
  std::memcpy(spare + 2, static_cast<const void*>(&target), sizeof target);
  TogglePatch();
}

CUdeviceptr Allocate() {
  void* memory = nullptr;
  if (cudaMalloc(&memory, 1 << 20) != cudaSuccess) std::abort();
  return reinterpret_cast<CUdeviceptr>(memory);
}

}  // namespace

int main(int, char** arguments) {
  void* const driver = dlopen("libcuda.so.1", RTLD_NOW);
  Allocate();  // The runtime has its pointers before the patch.
  const std::string_view scope = arguments[1];
  Patch(scope == "handle" ? driver : (scope == "next" ? RTLD_NEXT : RTLD_DEFAULT));

  void* resolved = nullptr;
  cuGetProcAddress("cuMemFree", &resolved, CUDA_VERSION, 0, nullptr);
  cuMemFree(Allocate());
  cudaFree(reinterpret_cast<void*>(Allocate()));
  reinterpret_cast<Free>(dlsym(driver, "cuMemFree_v2"))(Allocate());
  reinterpret_cast<Free>(resolved)(Allocate());
  std::printf("%d\n", frees_seen);
}
