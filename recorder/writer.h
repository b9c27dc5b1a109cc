// Writing records. The fast path takes no lock, allocates nothing and makes no system call.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstring>
#include <ctime>
#include <string_view>
#include <type_traits>

#include "recorder/format.h"
#include "recorder/record_kinds.h"

namespace vramshim::recorder {

// Where a record comes from.
struct Origin {
  format::Id stack = 0;
  format::Id scope = 0;
  uint8_t device = format::kNoDevice;
  uint8_t flags = 0;
};

namespace internal {

// A ticket is a record's number with the current segment's generation above it. One atomic add
// yields both, which is what keeps the segments' ranges disjoint.
inline constexpr int kGenerationShift = 48;
inline constexpr uint64_t kSequenceMask = (uint64_t{1} << kGenerationShift) - 1;
inline constexpr uint32_t kNoGeneration = UINT32_MAX;
inline constexpr size_t kPrefetched = 512;  // Bytes ahead of the record just written.

// One thread's state. The supplier reads `claim` and revokes `generation`.
struct alignas(64) Writer {
  std::atomic<uint32_t> claim;       // Odd from before taking a ticket until after the commit.
  std::atomic<uint32_t> generation;  // That of `chunk`.
  std::atomic<uint32_t> thread;      // Zero while no thread owns this.
  uint32_t length;
  uint64_t* chunk;
  uint64_t checksum;
  uint64_t time_ns;  // Of its latest record.
};

struct alignas(64) Counter {
  std::atomic<uint64_t> ticket;
};
extern constinit Counter counter;
extern constinit std::atomic<bool> active;
extern constinit std::atomic<uint32_t> steps;
extern constinit thread_local Writer* this_writer;

inline uint64_t Now() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (static_cast<uint64_t>(now.tv_sec) * 1'000'000'000) + now.tv_nsec;
}

// Needs the claim, and room in a chunk of the ticket's generation.
[[gnu::always_inline]] inline void Commit(Writer& writer, uint64_t sequence, uint64_t time_ns,
                                          const Origin& origin, format::Shape shape,
                                          const void* fields, const char* text) {
  uint64_t* const chunk = writer.chunk;
  uint64_t* out = chunk + 1 + (writer.length / 8);
  uint64_t sum = writer.checksum;
  const auto put = [&](uint64_t word) {
    *out++ = word;
    sum = format::AddToChecksum(sum, word);
  };
  put(sequence);
  put(time_ns);
  put(origin.stack | uint64_t{origin.scope} << 32);
  put(steps.load(std::memory_order_relaxed) |
      uint64_t{writer.thread.load(std::memory_order_relaxed)} << 32);
  put(std::bit_cast<uint64_t>(shape));
#pragma GCC unroll 8
  for (size_t i = 0; i < shape.field_count; ++i) {
    uint64_t word;
    std::memcpy(&word, static_cast<const char*>(fields) + (i * 8), 8);
    put(word);
  }
  for (size_t at = 0; at < shape.text_size; at += 8) {
    uint64_t word = 0;
    std::memcpy(&word, text + at, shape.text_size - at < 8 ? shape.text_size - at : 8);
    put(word);
  }
  const uint32_t length = writer.length + format::RecordSize(shape);
  writer.length = length;
  writer.checksum = sum;
  writer.time_ns = time_ns;
  // A new segment is in no cache of this core, and the job's next lock would wait for our stores.
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(out) + kPrefetched),
                     1);
  // Publishes the record, to the sealer and to whoever reads the file after a kill.
  std::atomic_ref(*chunk).store(format::CommitWord(length, sum), std::memory_order_release);
}

// Any record, in any state: finds a writer, a chunk or the next segment, or counts a loss.
uint64_t WriteSlowly(Origin origin, format::Shape shape, const void* fields, const char* text);

template <typename Fields>
constexpr format::Shape ShapeOf(const Origin& origin, size_t text_size) {
  constexpr format::Layout kLayout = Fields::kLayout;
  static_assert(sizeof(Fields) <= format::kMaxFields * 8);
  return {
      static_cast<uint8_t>(kLayout.kind),
      static_cast<uint8_t>(static_cast<int>(kLayout.role) | static_cast<int>(kLayout.space) << 4),
      origin.device,
      static_cast<uint8_t>(origin.flags | kLayout.flags),
      std::is_empty_v<Fields> ? 0 : sizeof(Fields) / 8,
      kLayout.reference_mask,
      static_cast<uint16_t>(text_size < format::kMaxText ? text_size : format::kMaxText)};
}

template <typename Fields, typename Clock>
[[gnu::always_inline]] inline uint64_t WriteQuickly(const Origin& origin, const Fields& fields,
                                                    Clock clock) {
  const format::Shape shape = ShapeOf<Fields>(origin, 0);
  Writer* const writer = this_writer;
  if (writer != nullptr) [[likely]] {
    const uint64_t time_ns = clock(*writer);
    const uint32_t claim = writer->claim.load(std::memory_order_relaxed);
    // An odd claim means that this is a signal handler, which interrupted a write.
    if (claim % 2 == 0) [[likely]] {
      writer->claim.store(claim + 1, std::memory_order_relaxed);
      std::atomic_signal_fence(std::memory_order_seq_cst);
      if (writer->length + format::RecordSize(shape) <= format::kChunkCapacity) [[likely]] {
        // Publishes the claim to whoever ends this generation.
        const uint64_t ticket = counter.ticket.fetch_add(1, std::memory_order_acq_rel);
        if (ticket >> kGenerationShift == writer->generation.load(std::memory_order_relaxed))
            [[likely]] {
          const uint64_t sequence = ticket & kSequenceMask;
          Commit(*writer, sequence, time_ns, origin, shape, &fields, nullptr);
          writer->claim.store(claim + 2, std::memory_order_release);
          return sequence;
        }
      }
      writer->claim.store(claim + 2, std::memory_order_release);
    }
  }
  const Fields copy = fields;  // Lets the fast path keep the fields in registers.
  return WriteSlowly(origin, shape, &copy, nullptr);
}

}  // namespace internal

// True between Start and Finish.
inline bool Active() { return internal::active.load(std::memory_order_acquire); }

// Returns the record's number, or zero if it was not written.
template <typename Fields>
[[gnu::always_inline]] inline uint64_t Write(const Origin& origin, const Fields& fields) {
  return internal::WriteQuickly(origin, fields, [](internal::Writer&) { return internal::Now(); });
}

// For a caller that knows the time already. A thread's records never go back in time for that.
template <typename Fields>
[[gnu::always_inline]] inline uint64_t WriteAt(uint64_t time_ns, const Origin& origin,
                                               const Fields& fields) {
  return internal::WriteQuickly(origin, fields, [time_ns](internal::Writer& writer) {
    return std::max(time_ns, writer.time_ns);
  });
}

// Text beyond format::kMaxText is cut off.
template <typename Fields>
uint64_t Write(const Origin& origin, const Fields& fields, std::string_view text) {
  return internal::WriteSlowly(origin, internal::ShapeOf<Fields>(origin, text.size()), &fields,
                               text.data());
}

// The name is `prefix` and then `name`. A later value replaces an earlier one.
void WriteFact(std::string_view prefix, std::string_view name, std::string_view value,
               uint8_t device = format::kNoDevice);
inline void WriteFact(std::string_view name, std::string_view value,
                      uint8_t device = format::kNoDevice) {
  WriteFact("", name, value, device);
}

// Raises the step number that all later records carry.
inline void EndStep(const Origin& origin) {
  internal::steps.fetch_add(1, std::memory_order_relaxed);
  Write(origin, format::StepEnd{});
}

}  // namespace vramshim::recorder
