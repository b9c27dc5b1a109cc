// The few kilobytes about one process that it takes to compare it with a thousand others.
// digest_cache.cc lists every field, for the cache.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "reader/analysis/process/coverage.h"
#include "reader/analysis/program/collectives.h"
#include "reader/analysis/program/sites.h"
#include "reader/model/replay.h"

namespace vramshim {

// Memory that one line, or one library, holds.
struct Share {
  Site site;
  std::string library;  // Empty for the allocator's blocks.
  uint64_t bytes = 0;
};

struct DeviceDigest {
  int index = 0;
  bool has_allocator = false;
  Usage at_end;
  uint64_t peak = 0;  // Allocated or, with no allocator, held from the driver.
  uint64_t peak_reserved = 0;
  int64_t growth = 0;        // In allocated bytes, from the end of the second step to the last's.
  uint64_t allocations = 0;  // A count.
  // The larger of what they were at the peak and at the end.
  std::optional<uint64_t> outside;   // Recorded at the driver, and not the allocator's.
  std::optional<uint64_t> context;   // Sampled, and not recorded.
  std::vector<Share> holders;        // The largest few at the peak.
  std::vector<Share> libraries;      // Of `outside`.
  std::optional<Share> loaded;       // The part of the peak that came from a checkpoint file.
  std::optional<Site> context_site;  // Where its first context was made.
};

struct OomDigest {
  Mark mark;
  uint8_t device = format::kNoDevice;
  uint64_t requested = 0;
  Usage usage;
  std::optional<bool> caught;
  uint32_t stack = 0;  // An index into Digest::stacks.
};

struct StackDigest {
  Site site;
  std::vector<CodeFrame> frames;
};

// What NCCL took during the calls of one function.
struct CollectiveGrowth {
  std::string function;
  uint64_t bytes = 0;
  Site site;  // Of the first call that took any.
  uint32_t step = 0;
};

struct Digest {
  const ProcessInfo* info = nullptr;
  Coverage coverage;
  std::optional<uint32_t> steps;
  bool driver_recorded = false;
  std::optional<Mark> last_activity;      // Samples are not the program's doing, and do not count.
  uint64_t allocations_in_last_step = 0;  // How far it got in the step that it did not complete.
  bool allocated_after_ooms = false;
  std::vector<Mark> step_ends;  // Each power of two and the latest few, in order.
  std::vector<DeviceDigest> devices;
  std::vector<OomDigest> ooms;
  std::vector<StackDigest> stacks;
  std::optional<CollectiveCall> last_collective;  // Without its stack.
  Site last_collective_site;
  std::string unfinished_call;                      // Of NCCL's, if one never returned.
  std::vector<CollectiveGrowth> collective_growth;  // Largest first.
};

// True if the program outlived it, false if the process ended badly with no allocation after.
std::optional<bool> WasCaught(const Failure& failure, const Model& model, const ProcessInfo& info);

class Digester {
 public:
  explicit Digester(const Reading& reading) : reading_(reading), collectives_(reading.symbols) {}

  // Call before the model applies the event.
  void Before(const Event& event, const Model& model) {
    if (event.kind > format::Kind::kBlockFree) [[unlikely]]
      return NoteRare(event, model);
    allocations_[event.device] += event.kind == format::Kind::kBlockAlloc ? 1 : 0;
    NoteActivity(event, model);
  }

  Digest Result(const Model& model, std::optional<int> device, Sites& sites) const;

 private:
  struct PerDevice {
    std::optional<StackId> context_stack;
    uint64_t early_level = 0;
    uint64_t last_level = 0;
  };

  void NoteActivity(const Event& event, const Model& model) {
    last_activity_ = {model.now().position + 1, event.time_ns, model.steps()};
  }
  void NoteRare(const Event& event, const Model& model);
  void NoteStep(const Event& event, const Model& model);
  uint64_t CountAllocations(const Model& model) const;
  DeviceDigest DigestDevice(const Device& device, const Model& model, Sites& sites) const;
  void AddCollectives(Digest& digest, Sites& sites) const;

  const Reading& reading_;
  CollectiveTracker collectives_;
  std::array<uint64_t, 256> allocations_ = {};
  std::array<PerDevice, 256> devices_;
  uint64_t allocations_before_step_ = 0;
  uint64_t steps_seen_ = 0;
  Mark last_activity_;
  std::vector<Mark> step_ends_;
};

absl::StatusOr<Digest> MakeDigest(const Reading& reading, std::optional<int> device, Sites& sites);

}  // namespace vramshim
