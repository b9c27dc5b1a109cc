#include "reader/sample/gpu.h"

#include "reader/model/failures.h"
#include "recorder/definitions.h"
#include "recorder/hash.h"
#include "recorder/threads.h"

namespace vramshim::sample {
namespace {

constexpr uint64_t kDriverKeeps = 520 * kMiB;
constexpr uint64_t kContextBytes = 614 * kMiB;
constexpr uint64_t kHostBytes = 512 * kGiB;
constexpr uint64_t kTopAddress = 0x7f00'0000'0000;
constexpr uint32_t kChangesBetweenTotals = 256;
constexpr uint64_t kCallNs = 3'000;
constexpr uint64_t kDriverCallNs = 180'000;

}  // namespace

Gpu::Gpu(Tape& tape, uint64_t total_bytes, uint64_t seed)
    : tape_(tape),
      total_bytes_(total_bytes),
      seed_(seed),
      allocator_(AllocatorRules{}, *this),
      next_address_(kTopAddress + (HashMix(seed, 0) % 1024 * kGiB)) {}

void Gpu::MakeContext(Site* site) {
  used_ += kContextBytes;
  tape_.Write(site, format::DriverContexts{.count = 1});
  next_sample_ns_ = tape_.now_ns();
  Work(kDriverCallNs);
}

void Gpu::AllocateDirectly(Site* site, uint64_t size) {
  site_ = site;
  Malloc(size);
}

Tensor Gpu::Allocate(Site* site, uint64_t size) {
  if (halted_) return std::nullopt;
  site_ = site;
  Work(kCallNs);
  const Tensor block = allocator_.Allocate(size, {});
  if (!block) {
    RunOut(size);
    return std::nullopt;
  }
  tape_.Write(site, format::BlockAlloc{block->address, block->size, size});
  WriteTotalsIfDue();
  return block;
}

void Gpu::Free(Tensor& tensor) {
  if (halted_ || !tensor) return;
  Work(kCallNs);
  allocator_.Free(tensor->handle);
  tape_.Write(nullptr, format::BlockFree{tensor->address});
  tensor.reset();
  WriteTotalsIfDue();
}

void Gpu::Work(uint64_t ns) { WorkUntil(tape_.now_ns() + ns); }

void Gpu::WorkUntil(uint64_t time_ns) {
  if (halted_ || time_ns < tape_.now_ns()) return;
  for (; next_sample_ns_ <= time_ns; next_sample_ns_ += recorder::kSecond) {
    tape_.set_now_ns(next_sample_ns_);
    Sample();
  }
  tape_.set_now_ns(time_ns);
}

void Gpu::Sample() {
  const uint64_t noise = HashMix(seed_, tape_.now_ns());
  const uint64_t utilisation = allocator_.allocated() == 0 ? 0 : 91 + (noise % 10);
  tape_.WriteFor(0,
                 format::DeviceSample{0, used_, free_bytes(), total_bytes_, used_, 0, utilisation});
  const uint64_t resident = (3 * kGiB) + (noise % 96 * kMiB);
  constexpr uint64_t kLoaders = 4;
  constexpr uint64_t kLoaderBytes = kLoaders * 410 * kMiB;
  tape_.WriteFor(format::kHostDevice,
                 format::HostSample{0, resident, 256 * kMiB, 0, kLoaderBytes, kLoaders,
                                    kHostBytes - (40 * kGiB) - resident, kHostBytes});
}

uint64_t Gpu::outside_allocator() const { return kDriverKeeps + used_ - allocator_.reserved(); }

std::optional<uint64_t> Gpu::AllocateSegment(uint64_t size, BlockAllocator::Arena /*arena*/) {
  const std::optional<uint64_t> address = Malloc(size);
  if (address) tape_.Write(site_, format::SegmentAlloc{*address, size});
  return address;
}

void Gpu::FreeSegment(uint64_t address, uint64_t size, BlockAllocator::Arena /*arena*/) {
  tape_.Write(site_, format::SegmentFree{address, size});
  tape_.Write(site_, format::DriverFree{address}, format::kNested);
  used_ -= size;
  Work(kDriverCallNs);
  tape_.Write(site_, format::DriverCall{recorder::InternString("cudaFree"), address});
}

std::optional<uint64_t> Gpu::Malloc(uint64_t size) {
  Work(kDriverCallNs);
  const format::Id function = recorder::InternString("cudaMalloc");
  if (size > free_bytes()) {
    tape_.Write(site_, format::DriverFailure{size, 0, kOutOfMemoryError}, format::kNested);
    Sample();
    tape_.Write(site_, format::DriverCall{function, 0, size, kOutOfMemoryError});
    return std::nullopt;
  }
  used_ += size;
  next_address_ -= size + AllocatorRules::kSmallSegment;
  tape_.Write(site_, format::DriverAlloc{next_address_, size}, format::kNested);
  tape_.Write(site_, format::DriverCall{function, next_address_, size});
  return next_address_;
}

void Gpu::RunOut(uint64_t size) {
  const uint64_t rounded = allocator_.rules().Round(size);
  const uint64_t sequence = tape_.Write(site_, format::Oom{rounded, free_bytes()});
  WriteTotals();
  tape_.WriteFor(
      0, format::OomDetail{0, sequence, allocator_.rules().SegmentSize(rounded), total_bytes_});
  Work(3 * recorder::kMillisecond);
  Sample();
  ran_out_ = halted_ = true;
}

void Gpu::WriteTotals() {
  tape_.WriteFor(0, format::AllocatorTotals{allocator_.allocated(), allocator_.reserved()});
  reserved_at_totals_ = allocator_.reserved();
  changes_since_totals_ = 0;
}

void Gpu::WriteTotalsIfDue() {
  if (++changes_since_totals_ == kChangesBetweenTotals ||
      reserved_at_totals_ != allocator_.reserved()) {
    WriteTotals();
  }
}

uint64_t Gpu::free_bytes() const { return total_bytes_ - kDriverKeeps - used_; }

}  // namespace vramshim::sample
