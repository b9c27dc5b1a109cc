// A CUDA program that forgets one allocation.
#include <cuda_runtime.h>
#include <unistd.h>

#include <cstdio>
#include <initializer_list>

__global__ void Fill(float* values) { values[threadIdx.x] = 1; }

int main() {
  void* forgotten = nullptr;
  void* scratch = nullptr;
  const cudaError_t first = cudaMalloc(&forgotten, 24 << 20);
  const cudaError_t second = cudaMalloc(&scratch, 40 << 20);
  Fill<<<1, 32>>>(static_cast<float*>(forgotten));
  for (const cudaError_t error : {first, second, cudaGetLastError(), cudaFree(scratch)}) {
    if (error == cudaSuccess) continue;
    std::fprintf(stderr, "error: %s\n", cudaGetErrorString(error));
    return 1;
  }
  FILE* const told = std::fopen("told-0.json", "w");
  std::fprintf(told, "{\"pid\": %d}\n", getpid());
  return std::fclose(told);
}
