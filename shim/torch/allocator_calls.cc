#include "shim/torch/allocator_calls.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "recorder/fact_names.h"
#include "recorder/writer.h"
#include "shim/native/module.h"
#include "shim/origin.h"
#include "shim/system/loader.h"
#include "shim/torch/abi.h"

namespace vramshim::shim::torch {
namespace {

using format::AllocatorFunction;

// The table's length is not known, so more is copied than it can have. The words before it hold
// the type, and any offsets to base classes.
constexpr size_t kWordsBefore = 8;
constexpr size_t kMostSlots = 256;
constexpr size_t kMaxDevices = 128;

constinit void* table[kWordsBefore + kMostSlots] = {};
constinit std::atomic<bool> is_watching = false;
// The bits of each device's fraction, inverted so that zero is "never set".
constinit std::atomic<uint64_t> fractions[kMaxDevices] = {};

#if defined(__x86_64__)
// With the result's hidden pointer spelt out this is a jump, and adds no frame to anyone's stacks.
void* Allocate(void* result, void* self, uint64_t bytes);
#else
DataPointer Allocate(void* self, uint64_t bytes);
#endif

// A pool's id is a pair, which travels as two integers.
struct Methods {
  decltype(Allocate)* allocate;
  void* (*raw_alloc)(void*, uint64_t);
  void* (*raw_alloc_with_stream)(void*, uint64_t, void*);
  void (*empty_cache)(void*, uint64_t, uint64_t);
  void (*set_memory_fraction)(void*, double, int8_t);
  void (*use_pool)(void*, int8_t, uint64_t, uint64_t, void* filter);
  void (*release_pool)(void*, int8_t, uint64_t, uint64_t);
};
constinit Methods real = {};
constinit bool empty_cache_takes_pool = false;
// Before it took a pool, emptyCache() kept to the one that this names, if any.
constinit void* (*active_pool)() = nullptr;

format::AllocatorCall CallOf(AllocatorFunction function, uint64_t argument) {
  return {static_cast<uint64_t>(function), argument};
}

void WriteCall(uint8_t device, AllocatorFunction function, uint64_t argument) {
  if (recorder::Active()) recorder::Write(CaptureOrigin(device), CallOf(function, argument));
}

void WriteFraction(const recorder::Origin& origin) {
  const uint64_t inverted = fractions[origin.device];
  if (inverted == 0 || !recorder::Active()) return;
  recorder::Write(origin, CallOf(AllocatorFunction::kSetMemoryFraction, ~inverted));
  const int saved_errno = errno;
  const auto fraction = std::bit_cast<double>(~inverted);
  char text[32];
  for (int digits = 15; digits <= 17; ++digits) {
    std::snprintf(text, sizeof(text), "%.*g", digits, fraction);
    if (std::strtod(text, nullptr) == fraction) break;
  }
  std::ranges::replace(text, text + std::strlen(text), ',', '.');  // The job chooses the locale.
  recorder::WriteFact(fact::kMemoryFraction, text, origin.device);
  errno = saved_errno;
}

#if defined(__x86_64__)
void* Allocate(void* result, void* self, uint64_t bytes) {
  bytes_asked_for = bytes;
  return real.allocate(result, self, bytes);
}
#else
DataPointer Allocate(void* self, uint64_t bytes) {
  bytes_asked_for = bytes;
  return real.allocate(self, bytes);
}
#endif

void* RawAlloc(void* self, uint64_t bytes) {
  bytes_asked_for = bytes;
  return real.raw_alloc(self, bytes);
}

void* RawAllocWithStream(void* self, uint64_t bytes, void* stream) {
  bytes_asked_for = bytes;
  return real.raw_alloc_with_stream(self, bytes, stream);
}

// These record only what PyTorch accepted, since a refusal is an exception.

void EmptyCache(void* self, uint64_t first, uint64_t second) {
  real.empty_cache(self, first, second);
  uint64_t pool = 0;
  if (empty_cache_takes_pool) {
    pool = PackPool(first, second);
  } else if (active_pool != nullptr && active_pool() != nullptr) {
    pool = format::kUnknown;
  }
  WriteCall(format::kNoDevice, AllocatorFunction::kEmptyCache, pool);
}

void SetMemoryFraction(void* self, double fraction, int8_t device) {
  real.set_memory_fraction(self, fraction, device);
  if (device < 0) return;
  fractions[static_cast<uint8_t>(device)] = ~std::bit_cast<uint64_t>(fraction);
  if (recorder::Active()) WriteFraction(CaptureOrigin(static_cast<uint8_t>(device)));
}

void UsePool(void* self, int8_t device, uint64_t first, uint64_t second, void* filter) {
  real.use_pool(self, device, first, second, filter);
  WriteCall(static_cast<uint8_t>(device), AllocatorFunction::kUsePool, PackPool(first, second));
}

void ReleasePool(void* self, int8_t device, uint64_t first, uint64_t second) {
  real.release_pool(self, device, first, second);
  WriteCall(static_cast<uint8_t>(device), AllocatorFunction::kReleasePool, PackPool(first, second));
}

// Reads no further than the library's segment goes. Returns how many slots it copied.
size_t CopyTable(void* const* vtable) {
  const auto first = reinterpret_cast<uintptr_t>(vtable) - (kWordsBefore * sizeof(void*));
  const std::optional<native::Module> library = native::Module::At(first);
  if (!library) return 0;
  const size_t words = std::min(library->From(first).left() / sizeof(void*), std::size(table));
  if (words <= kWordsBefore) return 0;
  std::memcpy(static_cast<void*>(table), reinterpret_cast<const void*>(first),
              words * sizeof(void*));
  return words - kWordsBefore;
}

template <typename Method>
void Redirect(int slot, Method*& original, Method* ours) {
  if (slot == kNoSlot) return;
  original = reinterpret_cast<Method*>(
      std::exchange(table[kWordsBefore + slot], reinterpret_cast<void*>(ours)));
}

}  // namespace

std::string_view WatchAllocatorCalls(void* const*& vtable, const AllocatorSlots& slots) {
  const auto needed = {slots.empty_cache, slots.set_memory_fraction, slots.use_pool,
                       slots.release_pool};
  if (std::ranges::min(needed) == kNoSlot) {
    return "This PyTorch does not name its allocator's methods.";
  }
  const auto of_requests = {slots.allocate, slots.raw_alloc, slots.raw_alloc_with_stream};
  if (std::cmp_greater_equal(std::max(std::ranges::max(needed), std::ranges::max(of_requests)),
                             CopyTable(vtable))) {
    return "The table of the allocator's methods could not be read.";
  }
  empty_cache_takes_pool = slots.empty_cache_takes_pool;
  active_pool = reinterpret_cast<decltype(active_pool)>(
      FindInLibrary(kC10Cuda, "_ZN3c104cuda14MemPoolContext16getActiveMemPoolEv"));
  Redirect(slots.allocate, real.allocate, Allocate);
  Redirect(slots.raw_alloc, real.raw_alloc, RawAlloc);
  Redirect(slots.raw_alloc_with_stream, real.raw_alloc_with_stream, RawAllocWithStream);
  Redirect(slots.empty_cache, real.empty_cache, EmptyCache);
  Redirect(slots.set_memory_fraction, real.set_memory_fraction, SetMemoryFraction);
  Redirect(slots.use_pool, real.use_pool, UsePool);
  Redirect(slots.release_pool, real.release_pool, ReleasePool);
  is_watching = true;
  // Another thread sees the one table or the other, and both work.
  std::atomic_ref(vtable).store(&table[kWordsBefore], std::memory_order_release);
  return fact::kLayerOn;
}

void DescribeMemoryFractions() {
  for (uint8_t device = 0; device < kMaxDevices; ++device) WriteFraction({.device = device});
}

void WriteFailedRequest(uint8_t device, uint64_t rounded) {
  const uint64_t bytes = std::exchange(bytes_asked_for, 0);
  if (!is_watching) return;
  recorder::Write({.device = device},
                  CallOf(AllocatorFunction::kFailedRequest,
                         bytes != 0 && bytes <= rounded ? bytes : format::kUnknown));
}

}  // namespace vramshim::shim::torch
