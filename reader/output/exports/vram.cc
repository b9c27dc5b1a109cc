#include "reader/output/exports/vram.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "reader/analysis/process/process.h"
#include "reader/analysis/views/timeline_survey.h"
#include "reader/input/vramwatch/importer.h"
#include "reader/output/exports/polled_run.h"
#include "recorder/fact_names.h"

namespace vramshim {
namespace {

using format::Kind;

constexpr size_t kMaxVramPolls = 10'000;
constexpr size_t kMaxVramEvents = 1'000'000;

constexpr std::pair<Phase, std::string_view> kVramPhases[] = {
    {Phase::kForward, "forward"}, {Phase::kBackward, "backward"}, {Phase::kOptimizer, "optimizer"}};
constexpr std::pair<Category, std::string_view> kVramCategories[] = {
    {Category::kParameter, "params_mb"},
    {Category::kGradient, "gradients_mb"},
    {Category::kActivation, "activations_mb"},
    {Category::kOptimizerState, "optimizer_mb"}};

// For a source that polls, and so has only the names of its phases to go by. Empty for others.
std::string_view PhaseOf(const Symbols& symbols, ScopeId id) {
  for (const auto& [phase, name] : kVramPhases) {
    if (absl::EqualsIgnoreCase(symbols.text(symbols.scope(id).name), name)) return name;
  }
  return "";
}

std::optional<double> Megabytes(std::optional<uint64_t> bytes) {
  if (!bytes) return std::nullopt;
  return static_cast<double>(*bytes) / vramwatch::kMegabyte;
}

class VramLineWriter {
 public:
  VramLineWriter(const PolledRun& run, const Reading& reading, JsonWriter& json)
      : run_(run), info_(reading.source.info()), symbols_(reading.symbols), json_(json) {}

  void Run() {
    WriteHeader();
    // vramwatch averages its rows, so where there are steps the only other rows are the peaks.
    const bool has_steps = std::ranges::any_of(run_.polls, [](const Poll& poll) {
      return poll.event && poll.event->kind == Kind::kStepEnd;
    });
    const Poll* const most_allocated = &*std::ranges::max_element(run_.polls, {}, &Poll::allocated);
    const Poll* const most_reserved = &*std::ranges::max_element(run_.polls, {}, &Poll::reserved);
    for (const Poll& poll : run_.polls) {
      peak_ = std::max(peak_, poll.allocated);
      const bool stands_out =
          &poll == most_allocated || &poll == most_reserved || &poll == &run_.polls.back();
      const Kind kind = poll.event ? poll.event->kind : Kind::kAllocatorSample;
      if (poll.turn) {
        WriteTurn(poll, poll.turn->first, "");
        WriteTurn(poll, poll.turn->second, "_start");
        if (stands_out) WriteRow(poll, "sample", poll.mark.step);
      } else if (kind == Kind::kStepEnd) {
        WriteRow(poll, "step", poll.mark.step - 1);
        loss_.reset();
      } else if (kind == Kind::kScopeEnter || kind == Kind::kScopeExit) {
        WriteRow(poll,
                 absl::StrCat(PhaseOf(symbols_, poll.event->scope),
                              kind == Kind::kScopeEnter ? "_start" : ""),
                 poll.mark.step);
      } else if (kind == Kind::kStepValue) {
        NoteValue(poll.event->As<format::StepValue>());
      } else if (!has_steps || stands_out || kind == Kind::kOom) {
        WriteRow(poll, "sample", poll.mark.step);
      }
    }
  }

 private:
  void WriteTurn(const Poll& poll, Phase phase, std::string_view suffix) {
    for (const auto& [known, name] : kVramPhases) {
      if (phase == known) WriteRow(poll, absl::StrCat(name, suffix), poll.mark.step);
    }
  }

  void NoteValue(const format::StepValue& named) {
    const auto value = std::bit_cast<double>(named.value);
    const std::string_view name = symbols_.text(named.name);
    if (name == "loss") loss_ = value;
    if (name == "epoch" && std::abs(value) < INT32_MAX) epoch_ = std::lround(value);
  }

  void WriteHeader() {
    const Poll& last = run_.polls.back();
    const DeviceIdentity device = IdentifyDevice(info_, last.device);
    total_ = Megabytes(device.total_bytes ? device.total_bytes : last.total);
    json_.OneLine([&] {
      json_.Object([&] {
        json_.Field("__meta__", true);
        json_.Field("gpu_name", device.name);
        json_.Field("total_vram_mb", total_);
        json_.Field("cuda_version", FindFact(info_.facts, absl::StrCat(fact::kVersion, "cuda")));
        json_.Field("torch_version", FindFact(info_.facts, absl::StrCat(fact::kVersion, "torch")));
        json_.Field("hostname", FindFact(info_.facts, fact::kHost));
        json_.Key("created_at");
        info_.start_unix_ns ? json_.Value(absl::FormatTime(
                                  "%Y-%m-%dT%H:%M:%SZ", absl::FromUnixNanos(*info_.start_unix_ns),
                                  absl::UTCTimeZone()))
                            : json_.Null();
        json_.Field("written_by", "vramshim");
      });
    });
  }

  void WriteRow(const Poll& poll, std::string_view phase, uint32_t step) {
    json_.OneLine([&] {
      json_.Object([&] {
        json_.Field("step", step);
        json_.Field("epoch", epoch_);
        json_.Field("phase", phase);
        json_.Field("loss", loss_);
        json_.Field("ts",
                    static_cast<double>(info_.start_unix_ns.value_or(0) + poll.mark.time_ns) / 1e9);
        json_.Field("allocated_mb", Megabytes(poll.allocated));
        json_.Field("reserved_mb", Megabytes(poll.reserved));
        json_.Field("peak_mb", Megabytes(peak_));
        for (const auto& [category, name] : kVramCategories) {
          json_.Field(name,
                      poll.categories ? Megabytes((*poll.categories)[category]) : std::nullopt);
        }
        json_.Field("free_mb", poll.used && poll.total >= poll.used
                                   ? Megabytes(*poll.total - *poll.used)
                                   : std::nullopt);
        json_.Field("total_vram_mb", total_);
      });
    });
  }

  const PolledRun& run_;
  const ProcessInfo& info_;
  const Symbols& symbols_;
  JsonWriter& json_;
  std::optional<double> total_;
  std::optional<double> loss_;
  std::optional<int64_t> epoch_;
  std::optional<uint64_t> peak_;
};

}  // namespace

absl::StatusOr<Coverage> WriteVram(const Reading& reading, std::optional<int> device,
                                   JsonWriter& json) {
  const bool polled = IsPolled(reading.source.info());
  const auto keeps = [&](const Event& event) {
    const bool is_edge = event.kind == Kind::kScopeEnter || event.kind == Kind::kScopeExit;
    return is_edge ? polled && !PhaseOf(reading.symbols, event.scope).empty()
                   : event.kind == Kind::kStepEnd || event.kind == Kind::kStepValue;
  };
  TimelineSurvey survey;
  if (!polled) {
    ABSL_ASSIGN_OR_RETURN(survey, SurveyTimeline(reading));
  }
  PollingRules rules{device, kMaxVramPolls, kMaxVramEvents, keeps, survey.categories.get()};
  ABSL_ASSIGN_OR_RETURN(PolledRun run, PollRun(reading, rules));
  const Poll peak = *std::ranges::max_element(run.polls, {}, &Poll::allocated);
  if (!peak.allocated) {
    return absl::InvalidArgumentError(absl::StrCat(reading.source.info().path,
                                                   " has no figures of an allocator, and a .vram "
                                                   "file holds no others. Use --format stormlog."));
  }
  if (std::ranges::count(run.polls, peak.device, &Poll::device) != std::ssize(run.polls)) {
    rules.device = peak.device;
    ABSL_ASSIGN_OR_RETURN(run, PollRun(reading, rules));
    run.coverage.caveats.push_back(
        {"device", absl::StrCat("This is GPU ", peak.device,
                                ", which has the highest peak. --device chooses another.")});
  }
  VramLineWriter(run, reading, json).Run();
  return run.coverage;
}

}  // namespace vramshim
