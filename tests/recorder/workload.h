// A workload whose every record can be predicted from its thread and position.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "recorder/definitions.h"
#include "recorder/writer.h"

namespace vramshim::workload {

inline constexpr uint32_t kMaxThreads = 8;

// In memory that outlives the writer: how many operations of each thread have returned.
struct Progress {
  struct alignas(64) {
    std::atomic<uint64_t> returned;
  } threads[kMaxThreads];
};

// Even operations allocate a block. Odd ones free an earlier block, but for a few that leak.
inline constexpr uint64_t kLifetime = 50;
inline constexpr uint64_t kLeakEvery = 997;
inline constexpr uint64_t kLines = 40;

inline uint64_t Address(uint32_t thread, uint64_t block) {
  return uint64_t{thread + 1} << 48 | block;
}
inline uint32_t ThreadOf(uint64_t address) { return (address >> 48) - 1; }
inline uint64_t BlockOf(uint64_t address) { return address & ((uint64_t{1} << 48) - 1); }
inline uint32_t LineOf(uint64_t block) { return 1 + (block % kLines); }

// The noise does not compress, so a small budget is soon used up.
inline format::BlockAlloc Allocation(uint32_t thread, uint64_t block) {
  const uint64_t address = Address(thread, block);
  const uint64_t noise = HashMix(1, address);
  return {address, 512 * (1 + (noise % 64)), noise, HashMix(2, address), HashMix(3, address)};
}

inline std::optional<uint64_t> BlockFreedBy(uint64_t operation) {
  const uint64_t block = operation / 2;
  if (operation % 2 == 0 || block < kLifetime || (block - kLifetime) % kLeakEvery == 0) return {};
  return block - kLifetime;
}

inline format::Id StackAt(std::string_view function, uint32_t line) {
  return recorder::Intern(format::PythonFrame{.function = recorder::InternString(function),
                                              .file = recorder::InternString("train.py"),
                                              .line = line});
}

inline void Perform(uint32_t thread, uint64_t operation) {
  if (operation % 2 == 0) {
    recorder::Write({.stack = StackAt("work", LineOf(operation / 2)), .device = 0},
                    Allocation(thread, operation / 2));
  } else if (const std::optional<uint64_t> block = BlockFreedBy(operation)) {
    recorder::Write({.device = 0}, format::BlockFree{Address(thread, *block)});
  }
}

inline std::vector<std::jthread> StartThreads(uint32_t count, uint64_t operations,
                                              Progress& progress) {
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (uint32_t thread = 0; thread < count; ++thread) {
    threads.emplace_back([thread, operations, &progress] {
      for (uint64_t operation = 0; operation < operations; ++operation) {
        Perform(thread, operation);
        progress.threads[thread].returned.store(operation + 1, std::memory_order_release);
      }
    });
  }
  return threads;
}

}  // namespace vramshim::workload
