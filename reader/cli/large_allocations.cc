// The program's operator new. Large arrays get huge pages where the kernel has them, since
// faulting in small ones takes a tenth of the time that a large input needs.
#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <new>

void* operator new(std::size_t size) {
  constexpr std::size_t kHugePage = std::size_t{2} << 20;
  void* memory = nullptr;
  if (size < kHugePage) [[likely]] {
    memory = std::malloc(std::max<std::size_t>(size, 1));
  } else if (posix_memalign(&memory, kHugePage, size) == 0) {
    madvise(memory, size, MADV_HUGEPAGE);
  }
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*size*/) noexcept { std::free(memory); }
