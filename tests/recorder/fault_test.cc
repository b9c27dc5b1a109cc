// Whatever the file system does, the job ends with its own status and at most one warning.
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <csignal>
#include <cstring>

#include "tests/recorder/recording_fixture.h"

namespace vramshim {
namespace {

namespace fs = std::filesystem;
using Catch::Matchers::ContainsSubstring;

struct Faulty : RecordingFixture {
  Faulty() { options.max_size = 2 << 20; }

  // The job has a status of its own, and checks that its errno is left alone.
  void RunJob(const std::function<void()>& body) {
    constexpr int kStatus = 7;
    const int status = Record([&] {
      body();
      errno = EDOM;
      PerformUpTo(Done() + 2000);
      recorder::Flush();
      recorder::Finish(kStatus);
      _exit(errno == EDOM ? kStatus : 1);
    });
    REQUIRE(status == W_EXITCODE(kStatus, 0));
  }

  std::string TheWarning() const {
    REQUIRE(Warnings().size() == 1);
    return Warnings().front();
  }

  // Every event is either in the recording or counted as lost.
  workload::Findings Accounted(const fs::path& recording) const {
    workload::Findings findings = workload::Check(recording);
    workload::CheckAgainst(*progress, findings);
    CHECK(findings.fault == kNoFault);
    CHECK(findings.lossy == (findings.info.lost_events != 0));
    return findings;
  }

  void RequireWhole(const fs::path& recording) const {
    const workload::Findings findings = Accounted(recording);
    CHECK_FALSE(findings.lossy);
    CHECK(findings.damage.empty());
    CHECK(findings.info.exit_code == 7);
  }

  // In the child. Writes until events are stored again.
  void AwaitRecovery() {
    while (recorder::Write({}, format::String{}, "") == 0) usleep(10'000);
  }
};

void Limit(int resource, rlim_t most) {
  const rlimit limit = {most, most};
  setrlimit(resource, &limit);
}

TEST_CASE_METHOD(Faulty, "a disk or quota that fills up costs only old history") {
  faults->error_when_full = GENERATE(ENOSPC, EDQUOT);
  faults->capacity = GENERATE(200 << 10, 1 << 20);
  RunJob([&] { PerformUpTo(150'000); });
  CHECK_THAT(TheWarning(), ContainsSubstring(std::strerror(faults->error_when_full)) ||
                               ContainsSubstring("short of room"));
  CHECK_THAT(TheWarning(), ContainsSubstring(root.string()));
  RequireWhole(root);
}

TEST_CASE_METHOD(Faulty, "a disk that is full or frozen for a while loses nothing") {
  options.max_size = 256 << 20;
  const bool freezes = GENERATE(false, true);
  // Many times what the live segments hold. It gets through only if it does not wait for the disk.
  RunJob([&] {
    PerformUpTo(10'000);
    recorder::Flush();
    faults->hangs = freezes;
    faults->error = freezes ? 0 : ENOSPC;
    PerformUpTo(500'000);
    recorder::Flush();
    faults->hangs = false;
    faults->error = 0;
  });
  RequireWhole(root);
  CHECK(faults->calls_from_the_job == 0);
  if (freezes) CHECK_FALSE(Contents(root).info.trimmed);
}

TEST_CASE_METHOD(Faulty, "a disk that is frozen from the start is recorded to once it thaws") {
  faults->hangs = true;
  RunJob([&] {
    PerformUpTo(50'000);
    faults->hangs = false;
  });
  CHECK(Warnings().empty());
  RequireWhole(root);
}

TEST_CASE_METHOD(Faulty, "room is given back when someone else fills the disk") {
  options.max_size = 256 << 20;
  constexpr uint64_t kFree = 16 << 20;
  RunJob([&] {
    PerformUpTo(1'000'000);
    recorder::Flush();
    if (workload::MeasureFolder(root).bytes < kFree / 8) _exit(3);
    faults->free = kFree;
    // The job only has to go on, however slowly.
    while (workload::MeasureFolder(root).bytes > kFree / 32)
      PerformUpTo(Done() + 100), usleep(1000);
    PerformUpTo(Done() + 300'000);
  });
  CHECK_THAT(TheWarning(), ContainsSubstring("short of room"));
  CHECK(workload::MeasureFolder(root).bytes < kFree / 32);
  RequireWhole(root);
  CHECK_THAT(Contents(root).info.facts.at("trimmed_early"), ContainsSubstring("nearly full"));
}

TEST_CASE_METHOD(Faulty, "an older copy that is put back over the folder costs no event") {
  // With the small budget, the copy has files that were trimmed, and lacks what the spool does.
  options.max_size = GENERATE(2 << 20, 256 << 20);
  const bool removes_first = GENERATE(false, true);
  RunJob([&] {
    for (uint64_t round = 1; round <= 3; ++round) {
      PerformUpTo(Done() + 30'000);
      recorder::Flush();
      std::error_code in_flux;
      fs::remove_all(scratch / "away");
      fs::copy(root, scratch / "away", fs::copy_options::recursive, in_flux);
      PerformUpTo(Done() + (round * round * 15'000));
      if (removes_first) fs::remove_all(root, in_flux);
      fs::copy(scratch / "away", root,
               fs::copy_options::recursive | fs::copy_options::overwrite_existing, in_flux);
    }
  });
  RequireWhole(root);
  CHECK(Files().size() == 1);
  CHECK(Contents(root).info.trimmed == (options.max_size == 2 << 20));
}

TEST_CASE_METHOD(Faulty, "a file-size limit raises no signal, and loses no event") {
  // Below a segment's size, and between that and a sealed file's.
  const rlim_t limit = GENERATE(60 << 10, 150 << 10);
  before_start = [&] { Limit(RLIMIT_FSIZE, limit); };
  RunJob([&] { PerformUpTo(50'000); });
  CHECK(Warnings().size() <= 1);
  RequireWhole(root);
}

TEST_CASE_METHOD(Faulty, "a folder that cannot be written falls back on the local one") {
  faults->error = GENERATE(EACCES, EROFS, ENOSPC);
  RunJob([] {});
  CHECK_THAT(TheWarning(), ContainsSubstring(std::strerror(faults->error)));
  CHECK_THAT(TheWarning(), ContainsSubstring("Recording to " + (local_root / "job").string()));
  RequireWhole(local_root);
}

TEST_CASE_METHOD(Faulty, "with nowhere to write, the job runs unrecorded") {
  faulty_folder = GENERATE_REF(scratch, fs::path("/"));
  faults->error = EROFS;
  RunJob([] {});
  CHECK_THAT(TheWarning(), ContainsSubstring("Nothing is recorded"));
}

TEST_CASE_METHOD(Faulty, "a folder that is deleted comes back, with the live state") {
  RunJob([&] {
    PerformUpTo(30'000);
    recorder::Flush();
    fs::rename(root, scratch / "deleted");
    PerformUpTo(250'000);
  });
  CHECK_THAT(TheWarning(), ContainsSubstring(root.string()));
  const workload::Findings findings = Accounted(root);
  CHECK(findings.info.exit_code == 7);
  CHECK_FALSE(findings.lossy);
  CHECK(findings.next_operation[0] == Done());
  CHECK(Files().size() == 1);
}

TEST_CASE_METHOD(Faulty, "the job may use up its descriptors, or close them all") {
  faults->lacks_close_range = GENERATE(false, true);
  const bool closes = GENERATE(false, true);
  if (faults->lacks_close_range && unshare(CLONE_FILES) != 0) SKIP("unshare is denied here");
  const fs::path own = scratch / "own";
  const auto fill_table = [&] {
    Limit(RLIMIT_NOFILE, 16);
    while (open(own.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600) >= 0) {
    }
  };
  int ends[2] = {};
  before_start = [&] {
    if (pipe2(ends, O_NONBLOCK) != 0) _exit(2);
    fill_table();
  };
  RunJob([&] {
    close(ends[1]);
    // The end of the pipe shows only once no thread of ours holds a copy of it.
    for (char byte = 0; read(ends[0], &byte, 1) != 0;) usleep(1000);
    while (Done() < 100'000) {
      for (int descriptor = 0; closes && descriptor < 16; ++descriptor) close(descriptor);
      fill_table();
      PerformUpTo(Done() + 200);
    }
    close(0);  // For a warning.
  });
  CHECK(Warnings().empty());
  CHECK(fs::file_size(own) == 0);
  RequireWhole(root);
}

TEST_CASE_METHOD(Faulty, "without fallocate, space is reserved by writing") {
  faults->lacks_fallocate = true;
  RunJob([&] { PerformUpTo(20'000); });
  CHECK(Warnings().empty());
  RequireWhole(root);
}

TEST_CASE_METHOD(Faulty, "without /dev/shm, the spool is in the local folder or the real one") {
  faulty_folder = "/dev/shm";
  faults->error = EROFS;
  if (GENERATE(false, true)) options.local_root = "/dev/null/local";
  RunJob([&] { PerformUpTo(20'000); });
  CHECK(Warnings().empty());
  RequireWhole(root);
  CHECK(Files().size() == 1);
  CHECK_FALSE(fs::exists(Contents(root).info.facts.at("local_folder")));
}

TEST_CASE_METHOD(Faulty,
                 "a writer that outruns the recorder drops and counts, even if then killed") {
  faults->writers_give_up = true;
  faulty_folder = "/dev/shm";
  const bool killed = GENERATE(false, true);
  // It gets through only if it does not wait for the spool.
  const auto outrun = [&] {
    PerformUpTo(1000);
    faults->hangs = true;
    PerformUpTo(100'000);
    if (killed) raise(SIGKILL);
    faults->hangs = false;
    AwaitRecovery();
  };
  killed ? static_cast<void>(Record(outrun)) : RunJob(outrun);
  CHECK_THAT(TheWarning(), ContainsSubstring("dropped and counted"));
  const workload::Findings findings = Accounted(root);
  CHECK(findings.info.lost_events > 100'000);
  CHECK((findings.next_operation[0] > 100'000) == !killed);
}

struct OnNetwork : Faulty {
  OnNetwork() { faults->looks_like_nfs = true; }

  // What another node sees: the real folder alone. So it is with a bundle's copy.
  fs::path SeenFromAfar() const {
    const fs::path copy = scratch / "recording/process-0";
    fs::remove_all(copy);
    std::error_code in_flux;
    fs::create_directories(copy);
    fs::copy(root / "job/process", copy, in_flux);
    return copy;
  }
};

TEST_CASE_METHOD(OnNetwork, "on a slow network file system, an OOM is there when Flush returns") {
  faults->delay_us = 20'000;
  Record([&] {
    PerformUpTo(1000);
    recorder::Write({.device = 0}, format::Oom{1});
    recorder::Flush();
    raise(SIGKILL);
  });
  CHECK(Contents(SeenFromAfar()).OfKind(format::Kind::kOom).size() == 1);
  CHECK(faults->calls_from_the_job == 0);
}

TEST_CASE_METHOD(OnNetwork, "the copy keeps up with a job that never flushes") {
  const pid_t child = Spawn([&] {
    for (;; usleep(1000)) PerformUpTo(progress->threads[1].returned);
  });
  // The best of several tries, since a busy machine may stall any one of them.
  auto best = std::chrono::steady_clock::duration::max();
  for (int tries = 0; tries < 20 && (tries < 2 || best > std::chrono::seconds(1)); ++tries) {
    const auto start = std::chrono::steady_clock::now();
    const uint64_t end = progress->threads[1].returned += 200;
    while (workload::Check(SeenFromAfar()).next_operation[0] < end) usleep(20'000);
    if (tries > 0) best = std::min(best, std::chrono::steady_clock::now() - start);
  }
  kill(child, SIGKILL);
  Wait(child);
  CHECK(best <= std::chrono::seconds(1));
}

TEST_CASE_METHOD(OnNetwork, "a network file system that hangs or fails for a while loses nothing") {
  const bool hangs = GENERATE(true, false);
  RunJob([&] {
    PerformUpTo(30'000);
    recorder::Flush();
    faults->hangs = hangs;
    faults->error = hangs ? 0 : EIO;
    PerformUpTo(250'000);
    for (int ooms = 0; ooms < 1000; ++ooms) recorder::Flush();
    faults->hangs = false;
    faults->error = 0;
  });
  CHECK(Warnings().size() <= 1);
  RequireWhole(root);
  CHECK(Files().size() == 1);
  CHECK(workload::MeasureFolder(root).bytes <= options.max_size);
  CHECK_FALSE(fs::exists(Spool()));
  CHECK(faults->calls_from_the_job == 0);
}

TEST_CASE_METHOD(OnNetwork, "if it never recovers, the job ends and the next one collects") {
  const int error = GENERATE(0, ESTALE);
  // The one hangs before it has said what it is, and the other leaves an outdated copy.
  faults->hangs = error == 0;
  RunJob([&] {
    PerformUpTo(100'000);
    if (error != 0) recorder::Flush();
    faults->error = error;
    PerformUpTo(300'000);
  });
  CHECK_THAT(TheWarning(), ContainsSubstring("stays in /dev/shm/vramshim-"));
  CHECK(faults->calls_from_the_job == 0);

  faults->hangs = false;
  faults->error = 0;
  options.job = "next";
  Record([] {});
  CHECK_FALSE(fs::exists(Spool()));
  CHECK(workload::MeasureFolder(root / "job").bytes <= options.max_size);
  RequireWhole(root / "job");
}

}  // namespace
}  // namespace vramshim
