// Kills a writer at random moments and checks what it left: recorder_killer WRITER FOLDER KILLS
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <random>

#include "recorder/headers.h"
#include "recorder/spool.h"
#include "tests/recorder/workload_check.h"

namespace {

namespace fs = std::filesystem;
using namespace vramshim;

constexpr uint64_t kBudget = 2 << 20;
constexpr uint64_t kMaxFiles = 16;

struct Coverage {
  int trimmed = 0;
  int mid_file = 0;  // A sealed file was being started.
  int finishing = 0;
  int lossy = 0;
};

uint64_t Total(const workload::Progress& progress) {
  uint64_t total = 0;
  for (const auto& thread : progress.threads) total += thread.returned.load();
  return total;
}

// In the spool, so this must come before the recording is read.
bool HasUnfinishedSealedFile(const fs::path& folder) {
  std::error_code gone;
  format::FileHeader header = {};
  const recorder::Path file(fs::directory_iterator(folder / "out/job/process")->path().string());
  recorder::ReadFileHeader(recorder::File(file, O_RDONLY), header);
  const fs::path spool = recorder::SpoolIn(recorder::SharedMemorySpools(geteuid()), header).view();
  return std::ranges::any_of(fs::directory_iterator(spool, gone), [](const auto& entry) {
    const std::string name = entry.path().filename().string();
    return name.ends_with(".vseg.tmp") && !name.ends_with(".live.vseg.tmp");
  });
}

std::string KillOnce(const char* writer, const fs::path& folder, std::mt19937& random,
                     Coverage& coverage) {
  fs::remove_all(folder);
  fs::create_directories(folder / "out");
  const fs::path progress_path = folder / "progress";
  const int file = open(progress_path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  if (ftruncate(file, sizeof(workload::Progress)) != 0) return "cannot make the progress file";
  auto* const progress = static_cast<workload::Progress*>(
      mmap(nullptr, sizeof(workload::Progress), PROT_READ, MAP_SHARED, file, 0));
  close(file);

  // The budget holds about 100,000 operations. One run in eight is killed as it winds up.
  const uint64_t threads = 2 + (random() % 3);
  const uint64_t each = 1 + (random() % (300'000 / threads));
  const bool finishing = random() % 8 == 0;
  const bool by_timer = !finishing && random() % 2 == 0;
  const pid_t child = fork();
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    execl(writer, writer, folder.c_str(), std::to_string(kBudget).c_str(),
          std::to_string(threads).c_str(),
          std::to_string(finishing || by_timer ? each : UINT32_MAX).c_str(), progress_path.c_str(),
          by_timer ? "die" : nullptr, nullptr);
    _exit(127);
  }
  int status = 0;
  bool ended = by_timer && waitpid(child, &status, 0) == child;
  while (!ended && Total(*progress) < each * threads &&
         !(ended = waitpid(child, &status, WNOHANG) == child)) {
    usleep(200);
  }
  if (!ended) {
    usleep(random() % 3000);
    kill(child, SIGKILL);
    waitpid(child, &status, 0);
  }
  if (status != 0 && (!WIFSIGNALED(status) || WTERMSIG(status) != SIGKILL))
    return "the writer crashed";

  coverage.mid_file += HasUnfinishedSealedFile(folder) ? 1 : 0;
  workload::Findings findings = workload::Check(folder / "out");
  workload::CheckAgainst(*progress, findings);
  munmap(progress, sizeof(workload::Progress));
  coverage.trimmed += findings.info.trimmed ? 1 : 0;
  coverage.finishing += findings.info.ending == Ending::kExited && status != 0 ? 1 : 0;
  coverage.lossy += findings.lossy ? 1 : 0;
  const workload::DiskUse use = workload::MeasureFolder(folder / "out");
  if (!findings.damage.empty())
    return findings.damage[0].path + ": " + findings.damage[0].description;
  if (status == 0 && use.files != 1) return "a clean exit left several files";
  if (use.bytes > kBudget || use.files > kMaxFiles) return "over budget";
  if (!finishing && findings.info.ending != Ending::kKilled) return "not seen as killed";
  return findings.fault;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  const int kills = std::stoi(argv[3]);
  std::mt19937 random(kills);
  Coverage coverage;
  for (int round = 0; round < kills; ++round) {
    const std::string fault = KillOnce(argv[1], argv[2], random, coverage);
    if (!fault.empty()) {
      std::printf("kill %d: %s\n", round, fault.c_str());
      return 1;
    }
  }
  std::printf(R"({"trimmed": %d, "mid_file": %d, "finishing": %d, "lossy": %d})"
              "\n",
              coverage.trimmed, coverage.mid_file, coverage.finishing, coverage.lossy);
  return 0;
}
