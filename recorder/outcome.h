// How a process fared, as far as that decides what to keep. It takes a few small reads, where the
// reader's verdict takes a replay.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "recorder/outline_reader.h"
#include "recorder/process_summary.h"

namespace vramshim::recorder {

// Of several processes, the highest is that of the run.
enum class Outcome : uint8_t {
  kHealthy,
  kStopped,    // On request: cancelled, interrupted or out of time.
  kKilled,     // Nothing says by what. Without vramshim-run, a cancelled job looks like this.
  kCaughtOom,  // And went on, to no failure of its own.
  kFailed,     // An exit status, or a signal that was no request to stop.
  kOutOfMemory,
};

constexpr bool IsRealFailure(Outcome outcome) { return outcome >= Outcome::kFailed; }

// As a word for JSON and for file names.
constexpr std::string_view NameOf(Outcome outcome) {
  constexpr std::string_view kNames[] = {"healthy",    "stopped", "killed",
                                         "caught_oom", "failed",  "out_of_memory"};
  return kNames[static_cast<size_t>(outcome)];
}

// Of a command that its parent saw end. `signal` is zero if it exited.
Outcome OutcomeOfStatus(uint64_t exit_code, uint64_t signal);

struct Judgement {
  Outcome outcome = Outcome::kHealthy;
  bool seen_to_end = false;  // By vramshim-run.
  std::optional<uint32_t> rank;
  std::optional<uint32_t> world_size;
  uint64_t attempt = 0;       // Rises with each automatic restart or requeue.
  uint64_t witness_hash = 0;  // Of the name of its witness file, without the suffix.
};

Judgement JudgeProcess(const Path& folder, const ProcessSummary& summary, OutlineReader& reader);

}  // namespace vramshim::recorder
