#pragma once

#include <sys/types.h>

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "reader/input/catalog.h"
#include "recorder/recorder.h"
#include "tests/recorder/faults.h"
#include "tests/recorder/workload_check.h"

namespace vramshim {

// Comparing with this prints the fault when there is one.
inline const std::string kNoFault;

// A recording, read whole.
struct Contents {
  explicit Contents(const std::filesystem::path& recording);

  std::vector<Event> OfKind(format::Kind kind) const;

  Symbols symbols;
  ProcessInfo info;
  std::vector<Event> events;
  std::vector<Damage> damage;
};

// A scratch folder, and child processes that record to it: there is one recorder to a process.
class RecordingFixture {
 public:
  RecordingFixture();
  RecordingFixture(const RecordingFixture&) = delete;
  RecordingFixture& operator=(const RecordingFixture&) = delete;
  ~RecordingFixture();

  // The child starts the recorder, runs `body` and finishes, unless `body` ends it first.
  pid_t Spawn(const std::function<void()>& body);
  // Returns the status as waitpid gives it.
  static int Wait(pid_t child);
  int Record(const std::function<void()>& body) { return Wait(Spawn(body)); }

  // The workload of thread 0, for a child that runs it piecemeal.
  uint64_t Done() const { return progress->threads[0].returned; }
  void PerformUpTo(uint64_t end) const;

  std::vector<std::filesystem::path> Files() const;
  // The usual place of the spool, by the header of a file in the process's folder.
  std::filesystem::path Spool() const;
  std::vector<std::string> Warnings() const;

  const std::filesystem::path scratch;
  const std::filesystem::path root = scratch / "out";
  const std::filesystem::path local_root = scratch / "local";
  recorder::Options options = {
      .root = root.c_str(), .job = "job", .process = "process", .local_root = local_root.c_str()};
  std::filesystem::path faulty_folder = root;
  std::function<void()> before_start = [] {};  // Runs in the child.
  // Shared with the children.
  workload::Progress* const progress;
  Faults* const faults;
};

}  // namespace vramshim
