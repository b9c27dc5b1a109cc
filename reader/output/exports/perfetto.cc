#include "reader/output/exports/perfetto.h"

#include <algorithm>
#include <array>
#include <map>
#include <ostream>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "reader/analysis/process/process.h"
#include "reader/analysis/views/timeline_survey.h"
#include "reader/output/exports/protobuf.h"
#include "recorder/fact_names.h"

namespace vramshim {
namespace {

// Field numbers and values of perfetto_trace.proto.
namespace trace {
constexpr uint32_t kPacket = 1;
}
namespace packet {
constexpr uint32_t kTimestamp = 8, kSequenceId = 10, kTrackEvent = 11, kTrackDescriptor = 60;
}
namespace track {
constexpr uint32_t kUuid = 1, kName = 2, kParentUuid = 5, kCounter = 8, kChildOrdering = 11,
                   kSiblingOrderRank = 12, kDescription = 14;
constexpr uint64_t kExplicitOrder = 3;
}  // namespace track
namespace counter {
constexpr uint32_t kUnit = 3, kYAxisShareKey = 7;
constexpr uint64_t kBytes = 3;
}  // namespace counter
namespace event {
constexpr uint32_t kAnnotation = 4, kType = 9, kTrackUuid = 11, kName = 23, kCounterValue = 30;
constexpr uint64_t kBegin = 1, kEnd = 2, kInstant = 3, kCounter = 4;
}  // namespace event
namespace annotation {
constexpr uint32_t kUintValue = 3, kStringValue = 6, kName = 10;
}

constexpr uint64_t kJobTrack = 1;
// Within a process, in the order in which they are shown.
constexpr uint32_t kOomRow = 1, kStepRow = 2, kPhaseRow = 3, kFirstCounterRow = 4;
constexpr uint32_t kRowsOfADevice = kGaugeNames.size() + kCategoryCount;
constexpr uint32_t kFirstThreadRow = kFirstCounterRow + (256 * kRowsOfADevice);

ProtoMessage Annotation(std::string_view name, std::string_view text) {
  return ProtoMessage().Text(annotation::kName, name).Text(annotation::kStringValue, text);
}

ProtoMessage Annotation(std::string_view name, uint64_t number) {
  return ProtoMessage().Text(annotation::kName, name).Number(annotation::kUintValue, number);
}

class ProcessWriter {
 public:
  ProcessWriter(const Reading& reading, const TimelineRequest& request, uint32_t place,
                Sites& sites, std::ostream& out)
      : reading_(reading),
        request_(request),
        place_(place),
        sites_(sites),
        out_(out),
        phases_(reading.symbols, reading.source.info()) {}

  absl::StatusOr<Coverage> Write() {
    ABSL_ASSIGN_OR_RETURN(const TimelineSurvey survey, SurveyTimeline(reading_));
    request_.categories = survey.categories.get();
    first_time_ns_ = survey.coverage.first_time_ns;
    DescribeProcess();
    TimelineBuilder builder(reading_.source, request_);
    ABSL_ASSIGN_OR_RETURN(const auto model, Replay(reading_, builder, phases_, *this));
    const Timeline timeline = builder.Finish(*model);
    if (!timeline.steps.empty()) {
      now_ns_ = std::max(now_ns_, timeline.end_ns);
      if (phase_ != Phase::kSetup || has_phase_row_) EndPhase();
      for (auto& [id, thread] : threads_) {
        while (!thread.open.empty()) CloseScope(id, thread);
      }
    }
    WriteOoms(*model);
    for (const DeviceTimeline& device : timeline.devices) {
      WriteCounters(device, timeline);
      WriteCategories(device);
    }
    return timeline.coverage;
  }

  void Before(const Event& event, const Model& model) {
    if (model.thinned() || IsSummary(event.kind)) return;
    now_ns_ = std::max(now_ns_, UpcomingElapsed(event, model));
    if (!step_began_ns_) step_began_ns_ = phase_began_ns_ = now_ns_;
    if (phases_.current() != phase_) {
      EndPhase();
      phase_ = phases_.current();
      phase_began_ns_ = now_ns_;
    }
    if (event.kind == format::Kind::kScopeEnter) {
      threads_[event.thread].open.push_back({event.scope, now_ns_});
    } else if (event.kind == format::Kind::kScopeExit) {
      Thread& thread = threads_[event.thread];
      // Its beginning may have been trimmed away.
      if (!thread.open.empty()) CloseScope(event.thread, thread);
    } else if (event.kind == format::Kind::kStepEnd) {
      if (now_ns_ >= request_.elapsed_ns.lowest) {
        Begin(kStepRow, *step_began_ns_, absl::StrCat("Step ", event.step));
        Emit(kStepRow, event::kEnd, now_ns_);
      }
      step_began_ns_ = now_ns_;
    }
  }

 private:
  struct OpenScope {
    ScopeId scope;
    int64_t begin_ns;
  };
  struct Thread {
    std::vector<OpenScope> open;
    size_t begun = 0;  // How many of those are in the trace.
    uint32_t row = 0;
  };

  uint64_t Uuid(uint32_t row) const { return (uint64_t{place_} + 1) << 32 | row; }

  void Send(ProtoMessage& contents) {
    out_ << ProtoMessage()
                .Message(trace::kPacket, contents.Number(packet::kSequenceId, place_ + 1))
                .bytes();
  }

  void Describe(const ProtoMessage& descriptor) {
    Send(ProtoMessage().Message(packet::kTrackDescriptor, descriptor));
  }

  void DescribeRow(uint32_t row, std::string_view name, ProtoMessage more = {}) {
    Describe(more.Number(track::kUuid, Uuid(row))
                 .Text(track::kName, name)
                 .Number(track::kParentUuid, Uuid(0))
                 .Number(track::kSiblingOrderRank, row));
  }

  // As plain tracks, since pids repeat from host to host.
  void DescribeProcess() {
    const ProcessInfo& info = reading_.source.info();
    if (place_ == 0) {
      const bool made_up = info.facts.contains(fact::kMadeUp);
      Describe(ProtoMessage()
                   .Number(track::kUuid, kJobTrack)
                   .Text(track::kName, absl::StrCat("Job ", info.job, made_up ? " (made up)" : ""))
                   .Number(track::kChildOrdering, track::kExplicitOrder));
    }
    std::string name = ProcessName(info);
    if (const auto host = FindFact(info.facts, fact::kHost)) absl::StrAppend(&name, " on ", *host);
    std::string description =
        TellsEnding(info) ? absl::StrCat("Ending: ", DescribeEnding(info), ".") : "";
    for (const Caveat& caveat : AssessCoverage(reading_.source, nullptr).caveats) {
      absl::StrAppend(&description, description.empty() ? "" : " ", caveat.text);
    }
    Describe(ProtoMessage()
                 .Number(track::kUuid, Uuid(0))
                 .Text(track::kName, name)
                 .Text(track::kDescription, description)
                 .Number(track::kParentUuid, kJobTrack)
                 .Number(track::kSiblingOrderRank, place_)
                 .Number(track::kChildOrdering, track::kExplicitOrder));
    DescribeRow(kStepRow, "Steps");
  }

  // On the wall clock, which lines the ranks up. What began before the window begins with it.
  void Emit(uint32_t row, uint64_t type, int64_t elapsed_ns, ProtoMessage details = {}) {
    const uint64_t start_ns = reading_.source.info().start_unix_ns.value_or(0);
    Send(ProtoMessage()
             .Number(packet::kTimestamp,
                     start_ns + first_time_ns_ + std::max(elapsed_ns, request_.elapsed_ns.lowest))
             .Message(packet::kTrackEvent,
                      details.Number(event::kType, type).Number(event::kTrackUuid, Uuid(row))));
  }

  void Begin(uint32_t row, int64_t elapsed_ns, std::string_view name) {
    Emit(row, event::kBegin, elapsed_ns, ProtoMessage().Text(event::kName, name));
  }

  void EndPhase() {
    if (phase_ == Phase::kOther || now_ns_ < request_.elapsed_ns.lowest ||
        now_ns_ == phase_began_ns_ || IsPolled(reading_.source.info()))
      return;
    if (!std::exchange(has_phase_row_, true)) DescribeRow(kPhaseRow, "Training phase");
    Begin(kPhaseRow, phase_began_ns_, PhaseName(phase_));
    Emit(kPhaseRow, event::kEnd, now_ns_);
  }

  // Only at a scope's end is it known to reach into the window.
  void CloseScope(uint32_t id, Thread& thread) {
    if (now_ns_ >= request_.elapsed_ns.lowest) {
      if (thread.row == 0) {
        thread.row = next_thread_row_++;
        DescribeRow(thread.row, absl::StrCat("Phases, thread ", id));
      }
      for (; thread.begun < thread.open.size(); ++thread.begun) {
        const OpenScope& open = thread.open[thread.begun];
        Begin(thread.row, open.begin_ns,
              reading_.symbols.text(reading_.symbols.scope(open.scope).name));
      }
      Emit(thread.row, event::kEnd, now_ns_);
      --thread.begun;
    }
    thread.open.pop_back();
  }

  void WriteOoms(const Model& model) {
    bool described = false;
    for (const Failure& failure : model.failures()) {
      const int64_t elapsed_ns = failure.mark.time_ns - first_time_ns_;
      if (!request_.elapsed_ns.Contains(elapsed_ns) ||
          request_.device.value_or(failure.device) != failure.device) {
        continue;
      }
      if (!std::exchange(described, true)) DescribeRow(kOomRow, "OOMs");
      std::string stack;
      for (const CodeFrame& frame : sites_.Frames(failure.stack)) {
        absl::StrAppend(&stack, frame.function, frame.file.empty() ? "" : " " + Place(frame), "\n");
      }
      ProtoMessage details;
      details
          .Text(event::kName,
                IfKnown(failure.requested) ? "OOM: " + FormatSize(failure.requested) : "OOM")
          .Message(event::kAnnotation, failure.device == format::kHostDevice
                                           ? Annotation("device", "host")
                                           : Annotation("device", failure.device))
          .Message(event::kAnnotation, Annotation("stack", stack));
      if (IfKnown(failure.requested)) {
        details.Message(event::kAnnotation, Annotation("requested_bytes", failure.requested));
      }
      if (failure.device_free) {
        details.Message(event::kAnnotation, Annotation("device_free_bytes", *failure.device_free));
      }
      Emit(kOomRow, event::kInstant, elapsed_ns, details);
    }
  }

  // Returns its row.
  uint32_t DescribeCounter(int device, size_t index, std::string_view name) {
    const uint32_t row = kFirstCounterRow + (device * kRowsOfADevice) + index;
    const std::string gpu = absl::StrCat("GPU ", device);
    DescribeRow(row, absl::StrCat(gpu, " ", name),
                ProtoMessage().Message(track::kCounter, ProtoMessage()
                                                            .Number(counter::kUnit, counter::kBytes)
                                                            .Text(counter::kYAxisShareKey, gpu)));
    return row;
  }

  void WriteCategories(const DeviceTimeline& device) {
    for (size_t index = 0; index < kCategoryCount; ++index) {
      uint32_t row = 0;
      uint64_t shown = 0;
      for (const std::optional<Bucket>& bucket : device[Gauge::kAllocated]) {
        if (!bucket || !bucket->categories || bucket->categories->bytes[index] == shown) continue;
        if (row == 0) {
          row = DescribeCounter(
              device.device, kGaugeNames.size() + index,
              absl::StrCat("allocated: ", CategoryKey(static_cast<Category>(index))));
        }
        shown = bucket->categories->bytes[index];
        Emit(row, event::kCounter, bucket->highest.elapsed_ns,
             ProtoMessage().Number(event::kCounterValue, shown));
      }
    }
  }

  // Each bucket gives its extremes and its last figure, at the times when they were reached.
  void WriteCounters(const DeviceTimeline& device, const Timeline& timeline) {
    for (size_t gauge = 0; gauge < kGaugeNames.size(); ++gauge) {
      if (device.gauges[gauge].empty()) continue;
      const uint32_t row = DescribeCounter(device.device, gauge, kGaugeNames[gauge]);
      std::optional<Level> shown;
      for (const std::optional<Bucket>& bucket : device.gauges[gauge]) {
        if (!bucket) continue;
        std::array levels = {bucket->lowest, bucket->highest, bucket->last};
        std::ranges::stable_sort(levels, {}, &Level::elapsed_ns);
        for (const Level& level : levels) {
          if (shown && (level.elapsed_ns < shown->elapsed_ns || level.bytes == shown->bytes))
            continue;
          Emit(row, event::kCounter, std::min(level.elapsed_ns, timeline.end_ns),
               ProtoMessage().Number(event::kCounterValue, level.bytes));
          shown = level;
        }
      }
    }
  }

  const Reading& reading_;
  TimelineRequest request_;
  uint32_t place_;
  Sites& sites_;
  std::ostream& out_;
  Phases phases_;
  Phase phase_ = Phase::kSetup;
  int64_t phase_began_ns_ = 0;
  bool has_phase_row_ = false;
  int64_t first_time_ns_ = 0;
  int64_t now_ns_ = 0;  // Since the first event.
  std::optional<int64_t> step_began_ns_;
  std::map<uint32_t, Thread> threads_;
  uint32_t next_thread_row_ = kFirstThreadRow;
};

}  // namespace

absl::StatusOr<Coverage> WritePerfettoProcess(const Reading& reading,
                                              const TimelineRequest& request, uint32_t place,
                                              Sites& sites, std::ostream& out) {
  return ProcessWriter(reading, request, place, sites, out).Write();
}

}  // namespace vramshim
