// One recorded process, whatever wrote it.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "reader/input/event.h"
#include "reader/input/symbols.h"

namespace vramshim {

enum class Ending : uint8_t { kRunning, kExited, kKilled, kUnknown };

using Facts = std::map<std::string, std::string, std::less<>>;  // See recorder/fact_names.h.

// What is known without reading the events.
struct ProcessInfo {
  std::string path;    // Its folder or file.
  std::string format;  // Such as "vramshim 1".
  std::string job;
  std::optional<int64_t> pid;
  std::optional<int> rank;
  std::optional<int> local_rank;
  std::optional<int> world_size;
  Facts facts;
  std::map<int, Facts> device_facts;

  Ending ending = Ending::kUnknown;
  bool ended_in_exec = false;
  std::optional<int> exit_code;
  std::optional<int> signal;

  std::optional<int64_t> start_unix_ns;
  int64_t duration_ns = 0;  // Until the last sign of life.
  uint64_t events = 0;      // All that were recorded, trimmed ones included.
  uint64_t lost_events = 0;
  uint64_t ooms = 0;  // Of the framework's allocator.
  bool trimmed = false;
  // Another tool's file that begins in mid-run. Its stream opens with what was held by then, as
  // a checkpoint does, and none of that is history.
  bool starts_late = false;
  bool totals_partial = false;  // What was held from before its start to after its end is missing.
  // It was being copied from a node-local folder when it died, and that folder is out of reach.
  bool last_moment_missing = false;
  uint64_t file_count = 0;
  uint64_t file_bytes = 0;
};

// Something wrong with an input, and what it cost.
struct Damage {
  std::string path;
  std::string description;
};

class Source {
 public:
  virtual ~Source() = default;

  // Once a stream has been read to its end, the counts are those of what it gave.
  virtual const ProcessInfo& info() const = 0;

  // Every stream gives the same events, even while the process runs. The source and the symbols
  // must outlive it.
  virtual std::unique_ptr<EventStream> Open(Symbols& symbols) = 0;

  // What was found so far: all of it, once a stream has been read to its end.
  virtual const std::vector<Damage>& damage() const = 0;
};

}  // namespace vramshim
