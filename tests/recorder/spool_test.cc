// What a kill leaves in the node's memory reaches the reader, and does not stay there for ever.
#include <unistd.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <chrono>
#include <csignal>

#include "recorder/collection.h"
#include "recorder/fact_names.h"
#include "tests/recorder/recording_fixture.h"

namespace vramshim {
namespace {

namespace fs = std::filesystem;

struct Killed : RecordingFixture {
  // The disk freezes first, so the last thousand operations are only in the spool.
  void Die(const std::function<void()>& before_the_end = [] {}) {
    Record([&] {
      recorder::WriteFact(fact::kFolder, (root / "job/process").string());
      PerformUpTo(1000);
      while (workload::MeasureFolder(root).bytes < 1000) recorder::Flush();
      before_the_end();
      faults->hangs = true;
      PerformUpTo(Done() + 1000);
      raise(SIGKILL);
    });
    faults->hangs = false;
    spool = Spool();
  }

  void RequireWhole(const fs::path& recording) const {
    workload::Findings findings = workload::Check(recording);
    workload::CheckAgainst(*progress, findings);
    CHECK(findings.fault == kNoFault);
    CHECK(findings.damage.empty());
    CHECK_FALSE(findings.lossy);
    CHECK(findings.info.ending == Ending::kKilled);
    CHECK_FALSE(findings.info.last_moment_missing);
  }

  void Sweep() const {
    recorder::CollectSpools(recorder::Path(local_root.string()), scratch.string(),
                            recorder::IfTaken::kWait);
  }

  const fs::path elsewhere = scratch / "elsewhere";
  fs::path spool;
};

TEST_CASE_METHOD(Killed, "the reader collects the last moment") {
  Die();
  RequireWhole(root);
  CHECK_FALSE(fs::exists(spool));
  RequireWhole(root);
}

TEST_CASE_METHOD(Killed, "so does the next job on the node") {
  Die();
  options.process = "next";
  Record([] {});
  CHECK_FALSE(fs::exists(spool));
}

TEST_CASE_METHOD(Killed, "a job that records elsewhere does not touch a disk that may hang") {
  Die();
  options.root = elsewhere.c_str();
  Record([] {});
  CHECK(fs::exists(spool));
  RequireWhole(root);
}

TEST_CASE_METHOD(Killed, "a folder that was moved gets it, and the old one is not made again") {
  Die([&] { fs::rename(root, elsewhere), fs::create_directory_symlink(elsewhere, root); });
  fs::remove(root);
  Sweep();
  RequireWhole(elsewhere);
  CHECK_FALSE(fs::exists(spool));
  CHECK_FALSE(fs::exists(root));
}

TEST_CASE_METHOD(Killed, "a copy and its original both get it, whichever is read first") {
  Die([&] { fs::copy(root, elsewhere, fs::copy_options::recursive); });
  const bool copy_first = GENERATE(false, true);
  RequireWhole(copy_first ? elsewhere : root);
  RequireWhole(copy_first ? root : elsewhere);
}

TEST_CASE_METHOD(Killed, "where it went with the container, the gap is stated") {
  Die();
  fs::remove_all(spool);
  const workload::Findings findings = workload::Check(root);
  CHECK(findings.fault == kNoFault);
  CHECK(findings.damage.empty());
  CHECK(findings.info.ending == Ending::kKilled);
  CHECK(findings.next_operation[0] > 0);
  CHECK((findings.info.last_moment_missing || findings.next_operation[0] == Done()));
}

TEST_CASE_METHOD(Killed, "a spool that a clean-up script removes is made again") {
  Die([&] {
    std::error_code in_flux;
    const fs::path doomed = Spool();
    fs::remove_all(doomed, in_flux);
    const auto count_live = [&] {
      return std::ranges::count_if(fs::directory_iterator(doomed, in_flux), [](const auto& entry) {
        return entry.path().string().ends_with(format::kLiveSuffix);
      });
    };
    while (!fs::exists(doomed / "label") || count_live() < 3) usleep(1000);
    recorder::Flush();
  });
  RequireWhole(root);
}

TEST_CASE_METHOD(Killed, "one whose folder has gone is removed in the end") {
  Die([&] { fs::rename(root, elsewhere), fs::create_directory_symlink(elsewhere, root); });
  fs::remove(root);
  REQUIRE(fs::exists(spool));
  std::error_code already_gone;
  fs::last_write_time(spool, fs::file_time_type::clock::now() - std::chrono::days(8), already_gone);
  Sweep();
  CHECK_FALSE(fs::exists(spool));
}

TEST_CASE_METHOD(Killed, "a running job's spool is left alone") {
  Die([&] {
    Sweep();
    if (!fs::exists(Spool() / "label")) _exit(1);
  });
  RequireWhole(root);
}

}  // namespace
}  // namespace vramshim
