#include "shim/tensorflow/allocator_events.h"

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <optional>
#include <span>

#include "common/text.h"
#include "recorder/definitions.h"
#include "recorder/fact_names.h"
#include "shim/cuda/devices.h"
#include "shim/origin.h"
#include "shim/system/session.h"

namespace vramshim::shim::tensorflow {
namespace {

constexpr uint64_t kBlockGranule = 256;
constexpr int kNotRecorded = -1;

// An allocator that has asked for a region. TensorFlow keeps a few, until the process ends.
struct Allocator {
  std::atomic<const void*> address;
  std::atomic<const void*> source;  // Null while it holds no region, as after its destruction.
  std::atomic<int> device;
  size_t regions;  // Guarded by its lock.
};
constinit Allocator allocators[256] = {};
constinit std::atomic<size_t> allocator_count = 0;

// Gathered while the shim may still be inert.
constinit std::atomic<bool> is_noticed = false;
constinit std::atomic<bool> has_known_layouts = false;
constinit std::atomic<bool> records_cpu = false;
constinit std::atomic<const char*> version = nullptr;
constinit std::atomic<const char*> layer = nullptr;

void Describe() {
  if (version != nullptr) recorder::WriteFact(fact::kVersion, "tensorflow", version.load());
  recorder::WriteFact(fact::kAllocatorBackend, "tensorflow_bfc");
  recorder::WriteFact(fact::kLayer, "allocator", layer != nullptr ? layer.load() : fact::kLayerOn);
  recorder::WriteFact(fact::kLayer, "operation_names",
                      has_known_layouts
                          ? fact::kLayerOn
                          : "This TensorFlow's structures are not known, so a request that it "
                            "could do without also counts as a failure.");
  if (records_cpu) recorder::WriteFact(fact::kDeviceName, "CPU, in TensorFlow", 0);
}

void Notice(const Library& library) {
  if (is_noticed.load(std::memory_order_relaxed)) return;
  version = library.version;
  has_known_layouts = library.HasKnownLayouts();
  if (!is_noticed.exchange(true)) OnRecordingStart(Describe);
}

void StepDown(const Library& library, const char* why) {
  if (layer.exchange(why) == why) return;
  Notice(library);
  if (recorder::Active()) Describe();
}

// The CPU stands in as device 0 for those who ask TensorFlow for BFC there and have no GPU.
// Otherwise host memory would leave a recording of every TensorFlow process.
bool WantsCpu() {
  if (records_cpu) return true;
  const std::string_view asked = Variable("TF_CPU_ALLOCATOR_USE_BFC");
  if (asked != "1" && !EqualsIgnoringCase(asked, "true")) return false;
  if (int gpus = 0; cuda::Ask("cuDeviceGetCount", &gpus) && gpus > 0) return false;
  return records_cpu = true;
}

bool IsWanted(const Library& library, const void* allocator) {
  if (!library.CanBeAsked()) {
    StepDown(library, "This TensorFlow does not export what its allocator must be asked.");
    return false;
  }
  const MemoryType type = library.memory_type(allocator);
  return type == MemoryType::kDevice || (type == MemoryType::kHostPageable && WantsCpu());
}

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

recorder::Origin OriginIn(const Library& library, uint8_t device) {
  recorder::Origin origin = CaptureOrigin(device);
  if (const std::string_view operation = library.Operation(); !operation.empty()) {
    origin.scope = recorder::Intern(
        format::Scope{.parent = origin.scope,
                      .name = recorder::InternString(operation),
                      .source = static_cast<uint64_t>(format::ScopeSource::kOperator)});
  }
  return origin;
}

uint64_t Number(const void* address) { return reinterpret_cast<uintptr_t>(address); }

}  // namespace

void OnRegionAlloc(const Library& library, const void* allocator, Region region, int index) {
  Allocator* const entry = FindOrAdd(allocator);
  if (entry == nullptr) return;
  if (!IsWanted(library, allocator)) {
    entry->device = kNotRecorded;
    return;
  }
  const bool is_gpu = library.memory_type(allocator) == MemoryType::kDevice;
  const uint8_t device = is_gpu ? cuda::DeviceNumber(index) : 0;
  entry->device = device;
  framework_announces_ooms = true;
  Notice(library);
  if (region.address == nullptr) return;
  entry->source = region.source;
  ++entry->regions;
  if (!EnsureRecording()) return;
  recorder::Write(OriginIn(library, device),
                  format::SegmentAlloc{Number(region.address), region.size});
}

void OnRegionFree(Region region) {
  Allocator* const entry = FindBy(&Allocator::source, region.source);
  const std::optional<uint8_t> device = DeviceOf(entry);
  if (!device || region.address == nullptr) return;
  if (--entry->regions == 0) entry->source = nullptr;
  if (!recorder::Active()) return;
  recorder::Write(CaptureOrigin(*device), format::SegmentFree{Number(region.address), region.size});
}

void OnBlockAlloc(const Library& library, const void* allocator, const void* block,
                  size_t requested) {
  const Allocator* const entry = FindBy(&Allocator::address, allocator);
  if (entry == nullptr && IsWanted(library, allocator)) {
    StepDown(library, "This TensorFlow takes its regions unseen, so their device is not known.");
  }
  const std::optional<uint8_t> device = DeviceOf(entry);
  if (!device || !EnsureRecording()) return;
  const uint64_t size = library.allocated_size(allocator, block);
  recorder::Write(OriginIn(library, *device), format::BlockAlloc{Number(block), size, requested});
}

void OnBlockFree(const void* allocator, const void* block) {
  if (!recorder::Active()) return;
  if (const std::optional<uint8_t> device = DeviceOf(FindBy(&Allocator::address, allocator))) {
    recorder::Write({.device = *device}, format::BlockFree{Number(block)});
  }
}

void OnOom(const Library& library, const void* allocator, size_t requested) {
  if (!IsWanted(library, allocator)) return;
  Notice(library);
  if (!EnsureRecording()) return;
  // A first request that is over the limit fails before any region has told the device.
  const uint8_t device = DeviceOf(FindBy(&Allocator::address, allocator))
                             .value_or(records_cpu ? 0 : cuda::CurrentDevice());
  const uint64_t rounded = std::max(requested, (requested + kBlockGranule - 1) & -kBlockGranule);
  recorder::Write(OriginIn(library, device), format::Oom{rounded, format::kUnknown});
  AnnounceOom();
}

}  // namespace vramshim::shim::tensorflow
