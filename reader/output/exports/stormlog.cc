#include "reader/output/exports/stormlog.h"

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "reader/analysis/process/process.h"
#include "recorder/fact_names.h"

namespace vramshim {
namespace {

using format::Kind;

constexpr size_t kMaxPolls = 2'000;
constexpr size_t kMaxEvents = 2'000;
constexpr std::string_view kCollector = "vramshim";

class EventWriter {
 public:
  EventWriter(const PolledRun& run, const ProcessInfo& info, int world_size, const Symbols& symbols,
              JsonWriter& json)
      : run_(run),
        info_(info),
        world_size_(world_size),
        symbols_(symbols),
        json_(json),
        session_(absl::StrCat("vramshim-", info.job)),
        host_(FindFact(info.facts, fact::kHost).value_or("unknown")) {}

  void Run() {
    for (const Poll& poll : run_.polls) {
      if (!poll.event) {
        Write("sample", poll, [] {});
      } else if (poll.event->kind == Kind::kOom) {
        Write("error", poll, [&] {
          json_.Field("oom_reason", "out of memory");
          json_.Field("requested_bytes", IfKnown(poll.event->As<format::Oom>().requested));
        });
      } else if (poll.event->kind == Kind::kStepEnd) {
        Write("step_end", poll, [&] { json_.Field("step", poll.mark.step); });
      } else {
        WritePhaseEdge(poll, *poll.event);
      }
    }
    if (info_.ending == Ending::kExited) Write("stop", run_.polls.back(), [] {});
  }

 private:
  void WritePhaseEdge(const Poll& poll, const Event& event) {
    const bool enters = event.kind == Kind::kScopeEnter;
    std::vector<std::pair<ScopeId, std::string>>& open = open_phases_[event.thread];
    ++sequence_;
    if (enters) {
      open.emplace_back(event.scope, absl::StrCat(info_.pid.value_or(0), ":",
                                                  info_.rank.value_or(0), ":", sequence_));
    }
    if (open.empty() || open.back().first != event.scope) return;  // It began too early.
    std::vector<std::string_view> path;
    for (const auto& [scope, id] : open) path.push_back(symbols_.text(symbols_.scope(scope).name));
    Write(enters ? "phase_enter" : "phase_exit", poll, [&] {
      json_.Key("phase_scope").Object([&] {
        json_.Field("action", enters ? "enter" : "exit");
        json_.Field("name", path.back());
        json_.Field("path", path);
        json_.Field("depth", path.size());
        json_.Field("scope_id", open.back().second);
        json_.Field("parent_scope_id",
                    open.size() > 1 ? std::optional(open[open.size() - 2].second) : std::nullopt);
        json_.Field("thread_id", event.thread);
        json_.Field("thread_name", absl::StrCat("thread ", event.thread));
        json_.Field("sequence", sequence_);
      });
    });
    if (!enters) open.pop_back();
  }

  // Version 3 is what the most releases read, but only version 4 can leave a counter out.
  void Write(std::string_view type, const Poll& poll, JsonWriter::Body metadata) {
    const bool has_all = poll.allocated && poll.reserved;
    json_.OneLine([&] {
      json_.Object([&] {
        json_.Field("schema_version", has_all ? 3 : 4);
        json_.Field("session_id", session_);
        json_.Field("timestamp_ns", info_.start_unix_ns.value_or(0) + poll.mark.time_ns);
        json_.Field("event_type", type);
        json_.Field("collector", kCollector);
        json_.Field("sampling_interval_ms", std::max<int64_t>(run_.interval_ns / 1'000'000, 1));
        json_.Field("pid", info_.pid.value_or(-1));
        json_.Field("host", host_);
        json_.Field("job_id", info_.job);
        json_.Field("rank", info_.rank.value_or(0));
        json_.Field("local_rank", std::clamp(info_.local_rank.value_or(0), 0, world_size_ - 1));
        json_.Field("world_size", world_size_);
        WriteCounters(poll);
        json_.Key("context").Null();
        json_.Key("metadata").Object([&] {
          json_.Field("backend", "cuda");
          if (!has_all) WriteCapabilities();
          metadata();
        });
      });
    });
  }

  void WriteCounters(const Poll& poll) {
    // Without a sample, Stormlog itself gives the allocator's reserve as the device's use.
    const std::optional<uint64_t> used = std::max({poll.used, poll.reserved, poll.allocated});
    const uint64_t size =
        poll.total.value_or(IdentifyDevice(info_, poll.device).total_bytes.value_or(0));
    const bool size_holds = size != 0 && size >= used.value_or(0);
    const auto allocated = static_cast<int64_t>(poll.allocated.value_or(0));
    const int64_t change = allocated - std::exchange(allocated_[poll.device], allocated);
    json_.Field("device_id", poll.device);
    json_.Field("allocator_allocated_bytes", poll.allocated);
    json_.Field("allocator_reserved_bytes", poll.reserved);
    json_.Key("allocator_active_bytes").Null();
    json_.Key("allocator_inactive_bytes").Null();
    json_.Field("allocator_change_bytes", poll.allocated ? std::optional(change) : std::nullopt);
    json_.Field("device_used_bytes", used);
    json_.Field("device_free_bytes",
                size_holds && poll.used ? std::optional(size - used.value_or(0)) : std::nullopt);
    json_.Field("device_total_bytes", size_holds ? std::optional(size) : std::nullopt);
  }

  void WriteCapabilities() {
    json_.Key("memory_capabilities").Object([&] {
      json_.Field("backend", "cuda");
      json_.Field("telemetry_collector", kCollector);
      json_.Field("sampling_source", info_.format);
      for (const char* name : {"allocator_allocated", "allocator_reserved"}) {
        json_.Field(absl::StrCat("supports_", name), has_allocator_);
      }
      for (const char* name : {"device_used", "device_free", "device_total"}) {
        json_.Field(absl::StrCat("supports_", name), true);
      }
      for (const char* name :
           {"allocator_active", "allocator_inactive", "native_allocator_history",
            "fragmentation_analysis", "allocator_attribution", "bounded_profiling"}) {
        json_.Field(absl::StrCat("supports_", name), false);
      }
    });
  }

  const PolledRun& run_;
  const ProcessInfo& info_;
  int world_size_;
  const Symbols& symbols_;
  JsonWriter& json_;
  std::string session_;
  std::string host_;
  bool has_allocator_ =
      std::ranges::any_of(run_.polls, [](const Poll& poll) { return poll.allocated.has_value(); });
  std::map<int, int64_t> allocated_;  // By device, at the latest event.
  std::map<uint32_t, std::vector<std::pair<ScopeId, std::string>>> open_phases_;  // By thread.
  uint64_t sequence_ = 0;
};

}  // namespace

absl::StatusOr<PolledRun> PollForStormlog(const Reading& reading, std::optional<int> device) {
  const auto keeps = [&](const Event& event) {
    if (event.kind != Kind::kScopeEnter && event.kind != Kind::kScopeExit) {
      return event.kind == Kind::kStepEnd;
    }
    using enum format::ScopeSource;
    const Scope& scope = reading.symbols.scope(event.scope);
    return scope.name != 0 &&
           (scope.source == kUser || scope.source == kBackward || scope.source == kRecordFunction);
  };
  return PollRun(reading, {device, kMaxPolls, kMaxEvents, keeps});
}

void WriteStormlogEvents(const PolledRun& run, const ProcessInfo& info, int world_size,
                         const Symbols& symbols, JsonWriter& json) {
  EventWriter(run, info, world_size, symbols, json).Run();
}

}  // namespace vramshim
