// A job's processes side by side, as plain data. narrative.h puts it into sentences.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "reader/analysis/inventory.h"
#include "reader/analysis/ranks/attempts.h"
#include "reader/analysis/ranks/digest.h"

namespace vramshim {

// A process's part in how its attempt ended.
enum class RankFate : uint8_t {
  kFailedFirst,
  kFailedToo,   // It ran out of memory itself, later.
  kTerminated,  // Killed, with no failure of its own.
  kFollowed,    // It exited with an error, after another had failed.
  kFinished,
  kRunning,
  kUnknown,
};

struct RankRow {
  Digest digest;
  size_t attempt = 0;  // An index into RankComparison::attempts.
  std::string host;
  // Its times plus this are times since the attempt began, on the clock that all rows share.
  int64_t offset_ns = 0;
  RankFate fate = RankFate::kUnknown;
  std::optional<size_t> home;                // Of its devices, the one that it is meant to use.
  uint64_t peak = 0;                         // Of the device with the highest.
  std::optional<uint64_t> outside, context;  // Of all its devices.

  const ProcessInfo& info() const { return *digest.info; }
  int64_t end_ns() const { return offset_ns + info().duration_ns; }
};

struct HostClock {
  std::string host;
  int64_t ahead_ns = 0;  // Of the shared clock. Zero if the steps agree with it.
};

struct Clocks {
  size_t hosts = 1;
  bool in_step = false;  // The ranks completed their steps together.
  // How far apart two hosts' times may still be. Nothing if that could not be checked.
  std::optional<int64_t> tolerance_ns;
  std::vector<HostClock> corrected;
};

enum class Certainty : uint8_t {
  kCertain,  // No other failure can have come before it.
  kLikely,   // The times are too close to tell, but other evidence decides.
  kUncertain,
};

struct FirstCause {
  size_t row = 0;
  std::optional<size_t> oom;  // An index into its digest's. Without one, it is its ending.
  int64_t time_ns = 0;        // On the shared clock.
  Certainty certainty = Certainty::kCertain;
  std::vector<size_t> rivals;           // Rows whose failures may have come before it.
  std::optional<int64_t> lead_ns;       // Over the next row's failure.
  bool by_progress = false;             // It had got less far than all its rivals.
  std::optional<size_t> by_raw_clocks;  // The row that uncorrected clocks name, if another.
};

struct ShareDifference {
  Share share;
  uint64_t typical_bytes = 0;
};

enum class RankMeasure : uint8_t { kPeak, kOutside };

struct Outlier {
  size_t row = 0;
  RankMeasure measure = RankMeasure::kPeak;
  uint64_t bytes = 0;
  size_t typical_row = 0;  // The median.
  uint64_t typical_bytes = 0;
  std::vector<ShareDifference> sites;  // First the one that differs most.
};

enum class Intrusion : uint8_t { kContext, kCheckpoint, kTensors };

// One process's use of a physical GPU.
struct GpuUser {
  size_t row = 0;
  size_t device = 0;                   // An index into its digest's.
  std::optional<Intrusion> intrusion;  // Unless the GPU is its own.
  std::optional<uint64_t> bytes;       // At most, with its context if that was sampled.
  Site site;
};

struct SharedGpu {
  std::string uuid;
  std::vector<GpuUser> users;  // At least two.
};

struct Attempt {
  size_t number = 1;  // Among all of the job's, selected or not.
  RankList ranks;
  bool is_whole = true;  // All its recorded processes were selected.
  std::vector<size_t> rows;
  Clocks clocks;
  std::optional<FirstCause> first_failure;  // Even one that was caught.
  std::optional<FirstCause> ended_by;       // Often the same.
  // What vramshim-run received before any process had ended, such as a scheduler's SIGTERM.
  std::optional<int> stop_signal;
  std::vector<Outlier> outliers;  // First the one that is furthest above the median.
  std::vector<SharedGpu> shared_gpus;
};

struct RankComparison {
  std::string job;
  std::vector<RankRow> rows;      // Of the selected processes, in their order.
  std::vector<Attempt> attempts;  // Those with a row, oldest first.
  size_t attempt_count = 1;
  std::vector<AttemptOutline> outlines;  // Of all the job's attempts, selected or not.
  size_t focus = 0;  // The attempt to look at: one that crashed, or else the latest.

  const Attempt& focused() const { return attempts[focus]; }
  // That of one of the selected processes.
  size_t RowOf(const ProcessInfo& info) const;
};

// `digests` are of the selected processes, and not empty. `members` are all of the job's.
RankComparison Compare(std::string job, const std::vector<const ProcessInfo*>& members,
                       std::vector<Digest> digests);

// Up to `limit` rows that between them explain the job, in order of how much they tell.
std::vector<size_t> TellingRows(const RankComparison& comparison, size_t limit);

}  // namespace vramshim
