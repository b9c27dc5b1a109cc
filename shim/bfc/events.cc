#include "shim/bfc/events.h"

#include <algorithm>
#include <atomic>
#include <span>
#include <utility>

#include "common/text.h"
#include "recorder/bfc.h"
#include "recorder/definitions.h"
#include "shim/bfc/launches.h"
#include "shim/origin.h"
#include "shim/system/session.h"
#include "shim/system/simulator_frees.h"

namespace vramshim::shim::bfc {
namespace {

constexpr uint64_t kBlockGranule = 256;
constexpr int kNotRecorded = -1;

// An allocator that has asked for a region. A framework keeps a few, until the process ends.
struct Allocator {
  std::atomic<const void*> address;
  std::atomic<const void*> source;  // Null while it holds no region, as after its destruction.
  std::atomic<int> device;
  std::atomic<bool> is_limit_told;
  size_t held;  // Bytes of regions. Guarded by its lock.
};
constinit Allocator allocators[256] = {};
constinit std::atomic<size_t> allocator_count = 0;
constinit std::atomic<bool> is_in_use = false;
// By device. A second allocator there, for collectives, has a smaller one.
constinit std::atomic<uint64_t> highest_limits[256] = {};

struct Service {
  const Methods* methods;
  const void* allocator;
};
constinit thread_local Service service = {};

Allocator* FindBy(std::atomic<const void*> Allocator::* key, const void* value) {
  const size_t count = std::min(allocator_count.load(), std::size(allocators));
  for (Allocator& each : std::span(allocators, count)) {
    if (each.*key == value) return &each;
  }
  return nullptr;
}

Allocator* FindOrAdd(const void* address) {
  if (Allocator* const known = FindBy(&Allocator::address, address)) return known;
  const size_t index = allocator_count++;
  if (index >= std::size(allocators)) return nullptr;
  allocators[index].device = kNotRecorded;
  allocators[index].address = address;
  return &allocators[index];
}

std::optional<uint8_t> DeviceOf(const Allocator* allocator) {
  const int device = allocator != nullptr ? allocator->device.load() : kNotRecorded;
  return device == kNotRecorded ? std::nullopt : std::optional<uint8_t>(device);
}

recorder::Origin OriginIn(std::string_view operation, recorder::Origin origin) {
  origin.flags = (origin.flags & ~format::kGradEnabled) | format::kOfBfc;  // That is PyTorch's.
  origin.scope = WithOperator(origin.scope, operation);
  return origin;
}

uint64_t Number(const void* address) { return reinterpret_cast<uintptr_t>(address); }

[[gnu::noinline]] uint64_t LimitOf(const Methods& methods, const void* allocator) {
  if (methods.stats == nullptr) return format::kUnknown;
  const Stats stats = methods.stats(allocator);
  const bool is_sound = stats.has_limit == 1 && stats.in_use >= 0 && stats.in_use <= stats.peak &&
                        stats.peak <= stats.limit && stats.limit > 0;
  return is_sound ? stats.limit : format::kUnknown;
}

[[gnu::noinline]] void TellLimit(uint64_t limit, uint8_t device) {
  if (limit == format::kUnknown || limit <= highest_limits[device]) return;
  highest_limits[device] = limit;
  recorder::WriteFact(fact::kBfcLimit, Decimal(limit).view(), device);
}

}  // namespace

void* Serve(const Methods& methods, void* allocator, size_t alignment, size_t size,
            const void* attributes) {
  const Service outer = std::exchange(service, {&methods, allocator});
  void* const block = methods.allocate(allocator, alignment, size, attributes);
  service = outer;
  return block;
}

const void* Serving() { return service.allocator; }

bool IsServingDevice() {
  return service.allocator != nullptr && service.methods->IsOfDevice(service.allocator);
}

bool IsInUse() { return is_in_use.load(std::memory_order_relaxed); }

void OnRegionAlloc(const void* allocator, Region region, std::optional<uint8_t> device,
                   std::string_view operation) {
  Allocator* const entry = FindOrAdd(allocator);
  if (entry == nullptr) return;
  entry->device = device ? *device : kNotRecorded;
  if (!device) return;
  framework_announces_ooms = true;
  if (region.address == nullptr) return;
  is_in_use = true;
  entry->source = region.source;
  entry->held += region.size;
  if (!EnsureRecording()) return;
  const recorder::Origin origin = OriginIn(operation, CaptureLaunchedOrigin(*device));
  if (region.may_join) {
    recorder::Write(origin, format::SegmentMap{Number(region.address), region.size});
  } else {
    recorder::Write(origin, format::SegmentAlloc{Number(region.address), region.size});
  }
}

void OnRegionFree(Region region) {
  Allocator* const entry = FindBy(&Allocator::source, region.source);
  const std::optional<uint8_t> device = DeviceOf(entry);
  if (!device || region.address == nullptr) return;
  entry->held -= std::min(entry->held, region.size);
  if (entry->held == 0) entry->source = nullptr;
  if (!recorder::Active()) return;
  const recorder::Origin origin = OriginIn({}, CaptureLaunchedOrigin(*device));
  if (region.may_join) {
    recorder::Write(origin, format::SegmentUnmap{Number(region.address), region.size});
  } else {
    recorder::Write(origin, format::SegmentFree{Number(region.address), region.size});
  }
}

bool HasAskedForRegion(const void* allocator) {
  return FindBy(&Allocator::address, allocator) != nullptr;
}

void OnBlockAlloc(const Methods& methods, const void* allocator, const void* block,
                  size_t requested, std::string_view operation) {
  Allocator* const entry = FindBy(&Allocator::address, allocator);
  const std::optional<uint8_t> device = DeviceOf(entry);
  if (!device || !EnsureRecording()) return;
  if (!entry->is_limit_told.load(std::memory_order_relaxed)) [[unlikely]] {
    entry->is_limit_told = true;
    TellLimit(LimitOf(methods, allocator), *device);
  }
  const uint64_t size = methods.allocated_size(allocator, block);
  recorder::Write(OriginIn(operation, CaptureLaunchedBlockOrigin(*device)),
                  format::BlockAlloc{Number(block), size, requested});
}

void OnBlockFree(const void* allocator, const void* block) {
  if (!recorder::Active()) return;
  if (const std::optional<uint8_t> device = DeviceOf(FindBy(&Allocator::address, allocator))) {
    recorder::Write({.device = *device}, format::BlockFree{Number(block)});
    TellSimulatorOfFree(block, kBlockGranule);  // An upload begins where its block does.
  }
}

void OnOom(const Methods& methods, const void* allocator, size_t requested, uint8_t likely_device,
           std::string_view operation) {
  if (!EnsureRecording()) return;
  const uint8_t device = DeviceOf(FindBy(&Allocator::address, allocator)).value_or(likely_device);
  const uint64_t rounded = std::max(requested, (requested + kBlockGranule - 1) & -kBlockGranule);
  const uint64_t limit = LimitOf(methods, allocator);
  TellLimit(limit, device);
  const uint64_t sequence = recorder::Write(OriginIn(operation, CaptureLaunchedOrigin(device)),
                                            format::Oom{rounded, format::kUnknown});
  recorder::Write({.device = device}, format::OomDetail{0, sequence, format::kUnknown, limit});
  AnnounceOom();
}

}  // namespace vramshim::shim::bfc
