// Records the workload: recorder_writer FOLDER BUDGET THREADS OPERATIONS [PROGRESS_FILE [die]]
// With "die", it is killed a few microseconds after one thread has done that many operations.
#include <fcntl.h>
#include <sys/mman.h>

#include <csignal>
#include <cstdio>
#include <ctime>
#include <string>

#include "recorder/recorder.h"
#include "tests/recorder/workload.h"

namespace {

// A kill from outside mostly finds the writers of a busy machine asleep. This timer interrupts
// one that is running.
[[noreturn]] void WriteUntilKilled(uint32_t thread, uint64_t operations,
                                   vramshim::workload::Progress& progress) {
  sigevent event = {.sigev_signo = SIGKILL, .sigev_notify = SIGEV_SIGNAL};
  timer_t timer = nullptr;
  if (timer_create(CLOCK_MONOTONIC, &event, &timer) != 0) std::abort();
  const itimerspec soon = {.it_value = {0, static_cast<long>(20'000 + (operations % 50'000))}};
  for (auto& done = progress.threads[thread].returned;; ++done) {
    if (done == operations) timer_settime(timer, 0, &soon, nullptr);
    vramshim::workload::Perform(thread, done);
  }
}

}  // namespace

int main(int argc, char** argv) {
  using namespace vramshim;
  if (argc < 5) return 2;
  const std::string root = std::string(argv[1]) + "/out";
  const std::string local_root = std::string(argv[1]) + "/local";
  const bool shared = argc > 5;
  void* const progress = mmap(nullptr, sizeof(workload::Progress), PROT_READ | PROT_WRITE,
                              shared ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS,
                              shared ? open(argv[5], O_RDWR) : -1, 0);
  if (progress == MAP_FAILED ||
      !recorder::Start({.root = root.c_str(),
                        .job = "job",
                        .process = "process",
                        .local_root = local_root.c_str(),
                        .max_size = std::stoull(argv[2]),
                        .warn = [](const char* text) { std::fprintf(stderr, "%s\n", text); }})) {
    return 1;
  }
  workload::Progress& returned = *static_cast<workload::Progress*>(progress);
  const uint32_t threads = std::stoul(argv[3]);
  const uint64_t operations = std::stoull(argv[4]);
  if (argc > 6) {
    const auto others = workload::StartThreads(threads - 1, UINT64_MAX, returned);
    WriteUntilKilled(threads - 1, operations, returned);
  }
  workload::StartThreads(threads, operations, returned);
  recorder::Finish(0);
  return 0;
}
