// A made-up device under PyTorch's allocator, which writes what the shim would see of them.
#pragma once

#include <cstdint>
#include <optional>

#include "reader/allocator/block_allocator.h"
#include "reader/sample/tape.h"

namespace vramshim::sample {

inline constexpr uint64_t kMiB = uint64_t{1} << 20;
inline constexpr uint64_t kGiB = uint64_t{1} << 30;

using Tensor = std::optional<BlockAllocator::Block>;

// Once halted, as by an OOM, it does nothing more, and its clock stands still.
class Gpu : private BlockAllocator::Driver {
 public:
  Gpu(Tape& tape, uint64_t total_bytes, uint64_t seed);

  void MakeContext(Site* site);
  // Past PyTorch's allocator, as a library does it.
  void AllocateDirectly(Site* site, uint64_t size);
  Tensor Allocate(Site* site, uint64_t size);
  void Free(Tensor& tensor);
  // Lets the clock run, and takes the samples that fall due.
  void Work(uint64_t ns);
  void WorkUntil(uint64_t time_ns);
  void Sample();

  void Halt() { halted_ = true; }
  bool halted() const { return halted_; }
  bool ran_out() const { return ran_out_; }
  // What the process cannot have: the driver's share, its context and its libraries'.
  uint64_t outside_allocator() const;

 private:
  std::optional<uint64_t> AllocateSegment(uint64_t size, BlockAllocator::Arena arena) override;
  void FreeSegment(uint64_t address, uint64_t size, BlockAllocator::Arena arena) override;
  std::optional<uint64_t> Malloc(uint64_t size);
  void RunOut(uint64_t size);
  void WriteTotals();
  void WriteTotalsIfDue();
  uint64_t free_bytes() const;

  Tape& tape_;
  uint64_t total_bytes_;
  uint64_t seed_;
  BlockAllocator allocator_;
  Site* site_ = nullptr;  // Of the request under way.
  uint64_t next_address_;
  uint64_t used_ = 0;
  uint64_t next_sample_ns_ = 0;
  uint64_t reserved_at_totals_ = 0;
  uint32_t changes_since_totals_ = 0;
  bool halted_ = false;
  bool ran_out_ = false;
};

}  // namespace vramshim::sample
