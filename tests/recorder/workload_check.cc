#include "tests/recorder/workload_check.h"

#include <cstring>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "reader/input/catalog.h"

namespace vramshim::workload {
namespace {

bool WritesRecord(uint64_t operation) { return operation % 2 == 0 || BlockFreedBy(operation); }

uint64_t FirstRecordFrom(uint64_t operation) {
  return WritesRecord(operation) ? operation : operation + 1;
}

// A free counts as two.
uint64_t EventsIn(uint64_t operations) {
  const uint64_t due = std::max(operations / 2, kLifetime) - kLifetime;
  return ((operations + 1) / 2) + (2 * (due - ((due + kLeakEvery - 1) / kLeakEvery)));
}

class Checker {
 public:
  Checker(const Symbols& symbols, Findings& findings)
      : symbols_(symbols), findings_(findings), thinned_(findings.info.trimmed) {
    detailed_.fill(!thinned_);
  }

  void See(const Event& event) {
    if (event.kind == format::Kind::kLoss) findings_.lossy = true;
    if (event.kind == format::Kind::kFullDetail) thinned_ = false;
    if (event.kind != format::Kind::kBlockAlloc && event.kind != format::Kind::kBlockFree) return;
    ++findings_.events_read;
    if (event.sequence <= std::exchange(sequence_, event.sequence)) Fault("out of order", event);
    const uint32_t thread = ThreadOf(event.fields[0]);
    const uint64_t block = BlockOf(event.fields[0]);
    if (thread >= kMaxThreads) return Fault("invented", event);

    uint64_t operation = 2 * block;
    if (event.kind == format::Kind::kBlockAlloc) {
      const format::BlockAlloc expected = Allocation(thread, block);
      if (std::memcmp(&expected, event.fields, sizeof(expected)) != 0) Fault("altered", event);
      const Frame& frame = symbols_.frame(event.stack);
      const bool right = frame.line == LineOf(block) && symbols_.text(frame.function) == "work";
      if (!right && !findings_.lossy) Fault("wrong stack", event);
      live_.insert(event.fields[0]);
    } else {
      operation = (2 * (block + kLifetime)) + 1;
      if (live_.erase(event.fields[0]) == 0 && !findings_.lossy) Fault("free of nothing", event);
    }
    uint64_t& next = findings_.next_operation[thread];
    if (operation < next) Fault("repeated", event);
    if (detailed_[thread] && !findings_.lossy && operation != FirstRecordFrom(next)) {
      Fault("follows a gap", event);
    }
    detailed_[thread] = !thinned_;
    next = operation + 1;
  }

  void CheckLiveState() {
    size_t expected = 0;
    for (uint32_t thread = 0; thread < kMaxThreads && !findings_.lossy; ++thread) {
      // In thinned history, a thread's last record may be a free that nothing needed to keep.
      uint64_t& done = findings_.next_operation[thread];
      if (const auto block = BlockFreedBy(done);
          !detailed_[thread] && block && !live_.contains(Address(thread, *block))) {
        ++done;
      }
      for (uint64_t block = 0; 2 * block < done; ++block) {
        if (block % kLeakEvery != 0 && (2 * (block + kLifetime)) + 1 < done) continue;
        ++expected;
        if (!live_.contains(Address(thread, block)))
          Fault(absl::StrCat("block ", block, " is not live"));
      }
    }
    if (!findings_.lossy && live_.size() != expected) Fault("freed blocks are live");
  }

 private:
  void Fault(std::string text) {
    if (findings_.fault.empty()) findings_.fault = std::move(text);
  }
  void Fault(const char* what, const Event& event) {
    Fault(absl::StrCat("event ", event.sequence, ": ", what));
  }

  const Symbols& symbols_;
  Findings& findings_;
  bool thinned_;
  std::array<bool, kMaxThreads> detailed_ = {};
  uint64_t sequence_ = 0;
  absl::flat_hash_set<uint64_t> live_;
};

}  // namespace

Findings Check(const std::filesystem::path& recording) {
  const std::string path = recording.string();
  const absl::StatusOr<Catalog> catalog = OpenCatalog({&path, 1});
  if (!catalog.ok()) return {.fault = std::string(catalog.status().message())};
  Source& source = *catalog->jobs.front().processes.front();
  Symbols symbols;
  const std::unique_ptr<EventStream> stream = source.Open(symbols);
  Findings findings = {.info = source.info()};
  Checker checker(symbols, findings);
  for (auto events = stream->Next(); events.ok() && !events->empty(); events = stream->Next()) {
    for (const Event& event : *events) checker.See(event);
  }
  checker.CheckLiveState();
  findings.damage = source.damage();
  return findings;
}

void CheckAgainst(const Progress& progress, Findings& findings) {
  uint64_t least = 0;
  uint64_t most = 0;
  for (uint32_t thread = 0; thread < kMaxThreads && findings.fault.empty(); ++thread) {
    const uint64_t returned = progress.threads[thread].returned.load();
    least += EventsIn(returned);
    most += EventsIn(returned + (findings.info.ending == Ending::kExited ? 0 : 1));
    const uint64_t next = findings.next_operation[thread];
    if (next > returned + 1 || (!findings.lossy && FirstRecordFrom(next) < returned)) {
      findings.fault = absl::StrCat("thread ", thread, " finished ", returned,
                                    " operations, and the recording has ", next);
    }
  }
  const uint64_t counted = findings.info.events + findings.info.lost_events;
  if (findings.fault.empty() && (counted < least || counted > most)) {
    findings.fault = absl::StrCat(least, " events were written, and ", counted, " are counted");
  }
}

DiskUse MeasureFolder(const std::filesystem::path& folder) {
  DiskUse use;
  std::error_code error;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder, error)) {
    const uint64_t size = entry.file_size(error);
    if (error) continue;
    ++use.files;
    use.bytes += size;
  }
  return use;
}

}  // namespace vramshim::workload
