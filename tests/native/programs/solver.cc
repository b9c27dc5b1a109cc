// A CUDA program with no Python, and the runtime linked in. Comments name lines for the tests.
#include <cuda_runtime.h>

#include <cstddef>
#include <vector>

namespace solver {

[[gnu::always_inline]] inline void* Reserve(size_t size) {
  void* memory = nullptr;
  cudaMalloc(&memory, size);  // reserve
  return memory;
}

template <typename Cell>
class Grid {
 public:
  [[gnu::noipa]] void Grow(size_t cells) {
    memory_ = Reserve(cells * sizeof(Cell));  // grow
  }

 private:
  void* memory_ = nullptr;
};

// Allocates from within the standard library's code.
template <typename Item>
struct DeviceAllocator {
  using value_type = Item;
  Item* allocate(size_t count) {
    float* scratch = nullptr;
    cudaMalloc(&scratch, count << 20);  // scratch
    return new Item[count];
  }
  void deallocate(Item* items, size_t) { delete[] items; }
};

}  // namespace solver

int main() {
  solver::Grid<float> grid;
  grid.Grow(4 << 20);  // main
  const auto lambda = [] [[gnu::noipa]] () {
    return solver::Reserve(8 << 20);  // lambda
  };
  const std::vector<char, solver::DeviceAllocator<char>> items(2);
  return lambda() == nullptr || items.empty();
}
