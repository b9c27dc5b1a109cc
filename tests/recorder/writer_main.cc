// Records the workload: recorder_writer FOLDER BUDGET THREADS OPERATIONS [PROGRESS_FILE]
#include <fcntl.h>
#include <sys/mman.h>

#include <cstdio>
#include <string>

#include "recorder/recorder.h"
#include "tests/recorder/workload.h"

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
                        .staging = recorder::Staging::kNever,
                        .warn = [](const char* text) { std::fprintf(stderr, "%s\n", text); }})) {
    return 1;
  }
  workload::StartThreads(std::stoul(argv[3]), std::stoull(argv[4]),
                         *static_cast<workload::Progress*>(progress));
  recorder::Finish(0);
  return 0;
}
