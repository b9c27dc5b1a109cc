// Turns telemetry events into sources, one for each tracker's run.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "reader/input/import/polled_source.h"
#include "reader/input/stormlog/record.h"
#include "reader/input/text/json.h"

namespace vramshim::stormlog {

// The parts of an event's metadata that matter.
struct Metadata {
  text::JsonFields top = {"phase_scope", "oom_reason", "requested_bytes",
                          "device_memory_available"};
  text::JsonFields phase = {"name", "path", "thread_id", "attributes"};
  text::JsonFields attributes = {"step"};
};

class Session {
 public:
  Session(const std::string& path, const Identity& identity, Metadata& metadata);

  absl::Status Add(const Record& record);
  // As a sink's manifest has it. The events themselves count for more.
  void set_status(std::string_view status) { status_ = status; }
  PolledSource& source() { return *source_; }
  std::unique_ptr<PolledSource> Finish();

 private:
  struct OpenPhase {
    uint16_t thread;
    ScopeId scope;
  };

  void AddCounters(const Record& record, const PolledSource::Place& place, bool is_poll);
  absl::Status AddPhaseEdge(bool enters, PolledSource::Place place);
  void NoteStepNumber(const PolledSource::Place& place);
  void AddFailure(const PolledSource::Place& place);
  Ending FindEnding() const;

  std::unique_ptr<PolledSource> source_;
  Metadata& metadata_;
  std::string status_;
  std::map<uint8_t, Counters> latest_;  // By device.
  std::map<std::string, uint16_t, std::less<>> threads_;
  std::vector<OpenPhase> open_phases_;
  std::string step_number_;  // Of the step under way, if phases carry one.
  int64_t last_unix_ns_ = 0;
  uint64_t tracked_events_ = 0;
  bool knows_collector_ = false;
  bool watches_host_ = false;
  bool may_lack_reserved_ = false;
  bool has_step_phases_ = false;
  bool step_failed_ = false;
  bool stopped_ = false;
};

class Sessions {
 public:
  static constexpr size_t kMaxSessions = 4096;

  explicit Sessions(std::string path) : path_(std::move(path)) {}

  // Makes it if it is new.
  absl::StatusOr<Session*> Find(const Identity& identity);
  // Takes every later record, as a bundle's events do not say whose they are.
  void SendAllTo(Session* session) { only_ = session; }
  absl::Status Add(const Record& record);

  // What follows is about the sessions that got records since the last call.
  void EndFile(uint64_t bytes, bool cut_short, const std::optional<Damage>& damage);
  bool empty() const { return sessions_.empty(); }
  ImportedSources Finish();

 private:
  std::string path_;
  Metadata metadata_;
  std::map<std::string, std::unique_ptr<Session>> sessions_;
  std::set<Session*> in_this_file_;
  std::tuple<std::string, int64_t, int64_t, std::string> latest_key_;
  Session* latest_ = nullptr;
  Session* only_ = nullptr;
};

}  // namespace vramshim::stormlog
