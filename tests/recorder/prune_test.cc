// Keeping the whole folder within its limit.
#include <unistd.h>

#include <catch2/catch_test_macros.hpp>
#include <csignal>
#include <fstream>

#include "recorder/pruning.h"
#include "tests/recorder/recording_fixture.h"

namespace vramshim {
namespace {

namespace fs = std::filesystem;

struct Jobs : RecordingFixture {
  Jobs() { options.max_size = 2 << 20; }

  void Add(const char* job, const std::function<void()>& body = [] {}) {
    options.job = job;
    Record(body);
  }

  // Returns the names that are left.
  std::string Prune(uint64_t max_total, bool dry_run = false) const {
    recorder::Prune(recorder::JobFolders(root.string()),
                    {.max_total = max_total, .dry_run = dry_run});
    return Names();
  }

  std::string Names() const {
    std::string names;
    for (const auto& entry : fs::directory_iterator(root)) names += entry.path().filename();
    std::ranges::sort(names);
    return names;
  }

  uint64_t Bytes() const { return workload::MeasureFolder(root).bytes; }
};

void RunOutOfMemory() { recorder::Write({.device = 0}, format::Oom{1}); }

TEST_CASE_METHOD(Jobs, "healthy jobs go first, and never a running one or the newest failure") {
  options.job = "a";
  const pid_t running = Spawn([&] {
    PerformUpTo(1);
    raise(SIGSTOP);
  });
  while (Done() == 0) usleep(1000);
  options.process = "finished-rank";
  Add("a");
  Add("b", [] { raise(SIGKILL); });
  Add("c");
  Add("d", [] {
    recorder::Finish(3);
    _exit(3);
  });
  Add("e", RunOutOfMemory);
  Add("f");

  CHECK(Prune(0, true) == "abcdef");
  CHECK(Prune(Bytes()) == "abcdef");
  for (const char* left : {"abdef", "abde", "ade", "ae", "ae"}) CHECK(Prune(Bytes() - 1) == left);
  CHECK(Prune(0) == "ae");
  CHECK(fs::exists(root / "a/finished-rank"));
  kill(running, SIGKILL);
  Wait(running);
}

TEST_CASE_METHOD(Jobs, "nothing that is not ours is removed") {
  Add("linked");
  Add("job");
  const fs::path recording = root / "job/process/0000000000.vseg";
  const fs::path outside = scratch / "outside";
  fs::rename(root / "linked", outside);
  fs::create_directory_symlink(outside, root / "linked");
  fs::create_directory_symlink(outside / "process", root / "job/linked");
  fs::create_symlink(outside / "process/0000000000.vseg", root / "job/process/0000000002.vseg");
  fs::create_directories(root / "data/empty");
  fs::create_directories(root / "data/set");
  fs::create_directories(root / "job/empty");
  for (const char* name :
       {"notes.txt", "job/notes.txt", "job/process/notes.txt", "job/process/0000000001.vseg",
        "data/set/0000000000.vseg", "data/set/0000000000.vseg.tmp"}) {
    std::ofstream(root / name) << std::string(1000, 'x');
  }
  for (const char* name : {"0000000000.vseg", "job/0000000000.vseg", "job/process/saved.vseg"}) {
    fs::copy(recording, root / name);
  }
  const auto everything = [&] {
    std::vector<fs::path> paths(fs::recursive_directory_iterator(scratch), {});
    std::ranges::sort(paths);
    return paths;
  };
  std::vector<fs::path> expected = everything();
  REQUIRE(std::erase(expected, recording) == 1);
  Prune(0);
  CHECK(everything() == expected);
}

TEST_CASE_METHOD(Jobs, "a job that starts makes room, also among its own earlier runs") {
  Add("a");
  Add("b", RunOutOfMemory);
  Add("c");
  options.max_total = 1;
  options.process = "restarted";
  Add("c");
  CHECK(Names() == "bc");
  CHECK(!fs::exists(root / "c/process"));
  CHECK(fs::exists(root / "c/restarted"));
}

}  // namespace
}  // namespace vramshim
