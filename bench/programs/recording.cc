// Drives the recorder alone: recording bare|write|sustain FOLDER THREADS RECORDS
// Prints one JSON object. `bare` and `write` pause between bursts, so no writer waits for the
// sealer.
#include <algorithm>
#include <atomic>
#include <barrier>
#include <chrono>
#include <cstdio>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "recorder/recorder.h"
#include "recorder/writer.h"

namespace vramshim {
namespace {

using format::BlockAlloc;

constexpr uint64_t kBurst = 16384;
constexpr uint64_t kLiveBlocks = 10'000;
constexpr size_t kWords = (sizeof(format::RecordHeader) + sizeof(BlockAlloc)) / 8;

double Seconds(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return static_cast<double>(now.tv_sec) + (static_cast<double>(now.tv_nsec) * 1e-9);
}

// The least that any recorder does: the time, a shared number, and the same number of bytes.
void BareBurst(std::vector<uint64_t>& ring, size_t& at) {
  alignas(64) static std::atomic<uint64_t> counter;
  for (uint64_t index = 0; index < kBurst; ++index) {
    if (at + kWords > ring.size()) at = 0;
    uint64_t* const words = &ring[at];
    words[0] = recorder::internal::Now();
    words[1] = counter.fetch_add(1, std::memory_order_relaxed);
    std::fill(words + 2, words + kWords, index);
    asm volatile("" ::"r"(words) : "memory");
    at += kWords;
  }
}

void WriteBurst() {
  for (uint64_t index = 0; index < kBurst; ++index) {
    recorder::Write({.device = 0}, BlockAlloc{index % 1024 << 9, 512, 512, 0, 0});
  }
}

// Frees a random block and allocates another: harder to pack than any training loop.
void Churn(uint64_t thread, uint64_t records) {
  std::minstd_rand random(thread + 1);
  const auto address = [&](uint64_t slot) { return ((thread + 1) << 40) + (slot << 21); };
  const auto allocate = [&](uint64_t slot) {
    const uint64_t size = (1 + (random() % 64)) * 512;
    recorder::Write({.device = 0}, BlockAlloc{address(slot), size, size, 0, 0});
  };
  for (uint64_t slot = 0; slot < kLiveBlocks; ++slot) allocate(slot);
  for (uint64_t written = kLiveBlocks; written < records; written += 2) {
    const uint64_t slot = random() % kLiveBlocks;
    recorder::Write({.device = 0}, format::BlockFree{address(slot)});
    allocate(slot);
  }
}

// Returns the CPU time of the work.
double RunThread(const std::string& mode, uint64_t thread, uint64_t records,
                 std::barrier<>& together) {
  std::vector<uint64_t> ring(mode == "bare" ? format::kMaxSegmentSize / 8 : 0, 1);
  size_t at = 0;
  double spent = 0;
  for (uint64_t done = 0; done < records; done += mode == "sustain" ? records : kBurst) {
    if (mode != "sustain") std::this_thread::sleep_for(std::chrono::milliseconds(10));
    together.arrive_and_wait();
    const double start = Seconds(CLOCK_THREAD_CPUTIME_ID);
    if (mode == "bare") BareBurst(ring, at);
    if (mode == "write") WriteBurst();
    if (mode == "sustain") Churn(thread, records);
    spent += Seconds(CLOCK_THREAD_CPUTIME_ID) - start;
  }
  return spent;
}

int Main(const std::string& mode, const char* folder, uint64_t thread_count, uint64_t records) {
  if (mode != "bare" && !recorder::Start({.root = folder,
                                          .job = "job",
                                          .process = "process",
                                          .local_root = folder,
                                          .max_size = recorder::kMinBudget})) {
    return 1;
  }
  const double start = Seconds(CLOCK_MONOTONIC);
  std::barrier<> together(static_cast<ptrdiff_t>(thread_count));
  std::atomic<double> writers = 0;
  {
    std::vector<std::jthread> threads;
    threads.reserve(thread_count);
    for (uint64_t thread = 0; thread < thread_count; ++thread) {
      threads.emplace_back([&, thread] { writers += RunThread(mode, thread, records, together); });
    }
  }
  const double seconds = Seconds(CLOCK_MONOTONIC) - start;
  const double background = Seconds(CLOCK_PROCESS_CPUTIME_ID) - writers;
  if (mode != "bare") recorder::Finish(0);
  std::printf("{\"seconds\": %g, \"writers\": %g, \"background\": %g}\n", seconds, writers.load(),
              background);
  return 0;
}

}  // namespace
}  // namespace vramshim

int main(int argc, char** argv) {
  if (argc != 5) return 2;
  return vramshim::Main(argv[1], argv[2], std::stoull(argv[3]), std::stoull(argv[4]));
}
