// An allocator with the names of TensorFlow's, from a release that the shim does not know.
#include <cstddef>

namespace tsl {

struct AllocationAttributes;

class SubAllocator {
 public:
  virtual ~SubAllocator() = default;
  void VisitAlloc(void* region, int index, size_t size);
  void VisitFree(void* region, int index, size_t size);
};

class BFCAllocator {
 public:
  explicit BFCAllocator(bool shows_regions) : shows_regions_(shows_regions) {}
  virtual ~BFCAllocator() = default;
  void* AllocateRaw(size_t alignment, size_t size, const AllocationAttributes& attributes);
  void DeallocateRaw(void* block);
  size_t AllocatedSize(const void* block) const;
  int GetMemoryType() const;

 private:
  bool shows_regions_;
  SubAllocator source_;
  char region_[1024] = {};
};

void SubAllocator::VisitAlloc(void*, int, size_t) {}
void SubAllocator::VisitFree(void*, int, size_t) {}

void* BFCAllocator::AllocateRaw(size_t, size_t size, const AllocationAttributes&) {
  if (size > sizeof region_) return nullptr;
  if (shows_regions_) source_.VisitAlloc(region_, 0, sizeof region_);
  return region_;
}

void BFCAllocator::DeallocateRaw(void*) {
  if (shows_regions_) source_.VisitFree(region_, 0, sizeof region_);
}

size_t BFCAllocator::AllocatedSize(const void*) const { return sizeof region_; }
int BFCAllocator::GetMemoryType() const { return 1; }

}  // namespace tsl

// The attributes lie at an address that cannot be read.
extern "C" void Run(bool shows_regions) {
  const auto& attributes = *reinterpret_cast<const tsl::AllocationAttributes*>(64);
  tsl::BFCAllocator allocator(shows_regions);
  void* const block = allocator.AllocateRaw(64, 1000, attributes);
  allocator.AllocateRaw(64, 2000, attributes);
  allocator.DeallocateRaw(block);
}
