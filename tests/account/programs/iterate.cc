// A CUDA program with no Python. It does what its arguments say, in order.
#include <cuda_runtime_api.h>

#include <cstdio>
#include <string_view>

constexpr size_t kMiB = size_t{1} << 20;

namespace umpire::strategy {

// Stands for a pool that is compiled into its user's program.
struct QuickPool {
  static void Grow() {
    void* block = nullptr;
    cudaMalloc(&block, 512 * kMiB);
  }
};

}  // namespace umpire::strategy

namespace {

void Iterate(bool leaks) {
  void* scratch = nullptr;
  void* residual = nullptr;
  cudaMalloc(&scratch, 64 * kMiB);
  cudaMalloc(&residual, 8 * kMiB);  // The leak.
  cudaFree(scratch);
  if (!leaks) cudaFree(residual);
}

void Run(std::string_view command) {
  void* memory = nullptr;
  if (command == "leak" || command == "tidy") {
    for (int i = 0; i < 5; ++i) Iterate(command == "leak");
  } else if (command == "hold") {
    cudaMalloc(&memory, 700 * kMiB);
  } else if (command == "fail") {
    cudaMalloc(&memory, 3500 * kMiB);
  } else if (command == "pin") {
    cudaMallocHost(&memory, 48 * kMiB);
    cudaFreeHost(memory);
  } else if (command == "pool") {
    umpire::strategy::QuickPool::Grow();
  } else if (command == "reset") {
    cudaDeviceReset();
  } else if (command == "pause") {
    std::puts("paused");
    std::fflush(stdout);
    std::getchar();
  }
}

}  // namespace

int main(int count, char** arguments) {
  for (int i = 1; i < count; ++i) Run(arguments[i]);
}
