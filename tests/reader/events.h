// Builds a process's events in memory, as a Source for the model and the analyses:
//
//   Events events;
//   events.At("train.py", 88).Segment(0x1000, 4096).Alloc(0x1000, 512).Step().Oom(8192).Exit(1);
//   const auto model = events.Replayed();
#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "reader/model/replay.h"

namespace vramshim::testing {

inline constexpr uint64_t kMiB = uint64_t{1} << 20;
inline constexpr uint64_t kGiB = uint64_t{1} << 30;

// Each event comes 1 ms after the one before.
class Events : public Source {
 public:
  Events() {
    process.job = "job";
    process.pid = 100;
    Exit(0);
  }

  // These hold for the events that follow.
  Events& Device(uint8_t index) { return Set(next.device, index); }
  Events& Thread(uint32_t thread) { return Set(next.thread, thread); }
  Events& Stream(uint64_t stream) { return Set(stream_, stream); }
  Events& Pool(uint64_t pool) { return Set(pool_, pool); }
  Events& Wait(int64_t ns) { return Set(next.time_ns, next.time_ns + ns); }
  // At starts a stack with its outermost frame, and Calling adds one within.
  Events& At(std::string_view file, uint32_t line, std::string_view function = "main") {
    return Set(next.stack, StackId{0}).Calling(file, line, function);
  }
  Events& Calling(std::string_view file, uint32_t line, std::string_view function) {
    return Set(next.stack, symbols.Intern(Frame{.parent = next.stack,
                                                .function = symbols.Intern(function),
                                                .file = symbols.Intern(file),
                                                .line = line}));
  }

  // Any kind of record.
  template <typename Fields>
  Events& Add(const Fields& fields, uint8_t flags = 0) {
    const Event content = Event::Of(fields);
    Event& event = events_.emplace_back(next);
    event.kind = content.kind;
    event.flags |= content.flags | flags;
    std::ranges::copy(content.fields, event.fields);
    event.sequence = ++process.events;
    process.duration_ns = next.time_ns;
    return Wait(1'000'000);
  }

  Events& Segment(uint64_t address, uint64_t size) {
    return Add(format::SegmentAlloc{address, size, stream_, pool_});
  }
  Events& Map(uint64_t address, uint64_t size) {
    return Add(format::SegmentMap{address, size, stream_, pool_});
  }
  Events& Unmap(uint64_t address, uint64_t size) {
    return Add(format::SegmentUnmap{address, size, stream_, pool_});
  }
  Events& Alloc(uint64_t address, uint64_t size) {
    return Add(format::BlockAlloc{address, size, size, stream_, pool_});
  }
  Events& Free(uint64_t address) { return Add(format::BlockFree{address}); }
  Events& Oom(uint64_t requested, uint64_t device_free = 0) {
    ++process.ooms;
    return Add(format::Oom{requested, device_free, stream_, pool_});
  }
  Events& DriverAlloc(uint64_t address, uint64_t size) {
    return Add(format::DriverAlloc{address, size});
  }
  Events& DriverFree(uint64_t address) { return Add(format::DriverFree{address}); }
  Events& DriverOom(uint64_t size) { return Add(format::DriverFailure{.size = size, .error = 2}); }
  Events& Step() { return Set(next.step, next.step + 1).Add(format::StepEnd{}); }
  Events& Exit(int code) {
    process.exit_code = code;
    return Set(process.ending, Ending::kExited);
  }
  Events& Kill() {
    process.exit_code.reset();
    return Set(process.ending, Ending::kKilled);
  }

  Reading reading() { return {*this, symbols}; }
  std::unique_ptr<Model> Replayed() { return Replay(reading()).value(); }

  const ProcessInfo& info() const override { return process; }
  const std::vector<Damage>& damage() const override { return damage_; }
  // The ids in the events are those of `symbols`, whichever is passed.
  std::unique_ptr<EventStream> Open(Symbols& /*symbols*/) override {
    return std::make_unique<Batches>(events_);
  }

  Symbols symbols;
  ProcessInfo process;
  Event next = {.thread = 1, .device = 0};  // The header of the next event.

 private:
  // Small, so that tests cross the edges of batches.
  class Batches : public EventStream {
   public:
    explicit Batches(std::span<const Event> events) : rest_(events) {}
    absl::StatusOr<std::span<const Event>> Next() override {
      const std::span<const Event> batch = rest_.first(std::min<size_t>(rest_.size(), 7));
      rest_ = rest_.subspan(batch.size());
      return batch;
    }
    double Progress() const override { return rest_.empty() ? 1 : 0; }

   private:
    std::span<const Event> rest_;
  };

  template <typename Value>
  Events& Set(Value& member, Value value) {
    member = value;
    return *this;
  }

  std::vector<Event> events_;
  std::vector<Damage> damage_;
  uint64_t stream_ = 0;
  uint64_t pool_ = 0;
};

}  // namespace vramshim::testing
