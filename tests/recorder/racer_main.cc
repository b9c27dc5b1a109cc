// Does all that the recorder offers at once, under ThreadSanitizer: recorder_racer FOLDER
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <string>

#include "recorder/recorder.h"
#include "tests/recorder/workload.h"

extern "C" long __real_syscall(long number, ...);

// The sanitizer must see memory change hands, and needs standard error on every thread.
extern "C" long __wrap_syscall(long number, long a, long b, long c, long d, long e, long f) {
  constexpr long kCloseRange = 436;
  const auto map = [](long size) {
    return mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  };
  if (number == kCloseRange) return 0;
  if (number == SYS_mmap) return std::bit_cast<long>(map(b));
  if (number == SYS_munmap) return munmap(std::bit_cast<void*>(a), b);
  if (number != SYS_mremap) return __real_syscall(number, a, b, c, d, e, f);
  void* const moved = std::memcpy(map(c), std::bit_cast<void*>(a), b);
  munmap(std::bit_cast<void*>(a), b);
  return std::bit_cast<long>(moved);
}

int main(int argc, char** argv) {
  using namespace vramshim;
  if (argc != 2) return 2;
  const std::string root = std::string(argv[1]) + "/out";
  const std::string local_root = std::string(argv[1]) + "/local";
  if (!recorder::Start({.root = root.c_str(),
                        .job = "job",
                        .process = "process",
                        .local_root = local_root.c_str(),
                        .max_size = 2 << 20,
                        .max_total = 1 << 30,
                        .warn = [](const char* /*unused*/) {}})) {
    return 1;
  }
  static workload::Progress progress;
  for (std::jthread& thread : workload::StartThreads(3, UINT64_MAX, progress)) thread.detach();
  for (uint64_t round = 1; round <= 40; ++round) {
    while (progress.threads[0].returned.load(std::memory_order_relaxed) < round * 2000) usleep(500);
    std::thread([round] {
      recorder::WriteFact("round", std::to_string(round));
      recorder::Write({.device = 0}, format::Oom{round});
      recorder::EndStep({});
      recorder::Flush();
    }).detach();
    if (round % 15 != 0) continue;
    recorder::BeforeExec();
    recorder::AfterFailedExec();
  }
  recorder::Finish(0);
  _exit(0);
}
