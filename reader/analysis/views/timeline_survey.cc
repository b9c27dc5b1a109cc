#include "reader/analysis/views/timeline_survey.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "absl/status/status_macros.h"

namespace vramshim {
namespace {

constexpr size_t kCheckpointBuckets = 8192;
constexpr size_t kMostUserMarks = 10'000;
// A longer time without allocations may be work, such as the replay of CUDA graphs.
constexpr int64_t kLongestTeardownNs = 30'000'000'000;

bool IsWork(format::Kind kind) {
  using enum format::Kind;
  return kind == kBlockAlloc || kind == kDriverAlloc || kind == kOom || kind == kDriverFailure ||
         kind == kStepEnd || kind == kUserMark || kind == kScopeEnter || kind == kScopeExit;
}

void NoteTurn(std::vector<Turn>& turns, int64_t elapsed_ns, uint32_t to) {
  if (turns.empty() || turns.back().to != to) turns.push_back({elapsed_ns, to});
}

TimelineMark MarkOf(TimelineMark::Kind kind, const Mark& mark, uint64_t bytes, const Model& model) {
  return {kind, std::max<int64_t>(mark.time_ns - model.first_time_ns(), 0), mark.step, bytes};
}

uint64_t PeakInItsTerms(const Device& device) {
  const Usage& usage = device.peak().usage;
  if (device.has_allocator()) return device.peak_allocated();
  return device.basis() == Basis::kDriver ? usage.driver_requested() : usage.polled;
}

SurveyedDevice SurveyDevice(const Device& device, const Model& model, const ProcessInfo& info) {
  SurveyedDevice surveyed{IdentifyDevice(info, device.index()), device.basis()};
  if (const uint64_t peak = PeakInItsTerms(device); peak != 0) {
    surveyed.peak = MarkOf(TimelineMark::Kind::kPeak, device.peak().mark, peak, model);
  }
  surveyed.landmarks = {model.full_detail_from().value_or(Mark{1}).position,
                        device.peak().mark.position, model.now().position};
  uint64_t number = 0;
  for (const Failure& failure : model.failures()) {
    ++number;
    if (failure.device != device.index()) continue;
    surveyed.ooms.push_back(
        MarkOf(TimelineMark::Kind::kOom, failure.mark, failure.requested, model));
    surveyed.ooms.back().number = number;
    if (failure.state) surveyed.landmarks.push_back(failure.mark.position);
  }
  return surveyed;
}

}  // namespace

uint32_t TurnAt(const std::vector<Turn>& turns, int64_t elapsed_ns, uint32_t otherwise) {
  const auto next = std::ranges::upper_bound(turns, elapsed_ns, {}, &Turn::elapsed_ns);
  return next == turns.begin() ? otherwise : std::prev(next)->to;
}

TimelineSurveyor::TimelineSurveyor(const Reading& reading)
    : source_(reading.source),
      symbols_(reading.symbols),
      categories_(std::make_shared<Categories>(reading.symbols, reading.source.info())) {
  if (source_.info().trimmed) checkpoint_.emplace(source_, TimelineRequest{kCheckpointBuckets});
}

void TimelineSurveyor::Before(const Event& event, const Model& model) {
  categories_->Before(event, model);
  if (model.thinned()) {
    if (checkpoint_) checkpoint_->Before(event, model);
    return;
  }
  if (checkpoint_) [[unlikely]] {
    survey_.trimmed = checkpoint_->Finish(model);
    checkpoint_.reset();
  }
  if (IsSummary(event.kind)) return;
  const int64_t now_ns = survey_.end_ns = std::max(survey_.end_ns, UpcomingElapsed(event, model));
  if (event.step > (survey_.steps.empty() ? 0 : survey_.steps.back().to)) {
    survey_.steps.push_back({now_ns, event.step});
  }
  NoteTurn(survey_.phases, now_ns, static_cast<uint32_t>(phases().current()));
  if (IsWork(event.kind)) latest_work_ns_ = now_ns;
  FollowNames(event);
}

void TimelineSurveyor::FollowNames(const Event& event) {
  using enum format::Kind;
  if (event.kind == kUserMark && survey_.user_marks.size() < kMostUserMarks) {
    survey_.user_marks.push_back(
        {.kind = TimelineMark::Kind::kUser,
         .elapsed_ns = survey_.end_ns,
         .step = event.step,
         .text = std::string(symbols_.text(event.As<format::UserMark>().text))});
  }
  if (event.kind != kScopeEnter && event.kind != kScopeExit) return;
  CodeTable& code = phases().code();
  if (!code.OfScope(event.scope).is_named_phase) return;
  const ScopeId within =
      event.kind == kScopeEnter ? event.scope : symbols_.scope(event.scope).parent;
  NoteTurn(survey_.named_phases, survey_.end_ns, code.OfScope(within).path);
}

TimelineSurvey TimelineSurveyor::Finish(const Model& model) {
  if (checkpoint_) survey_.trimmed = checkpoint_->Finish(model);
  const Timeline& trimmed = survey_.trimmed;
  // A checkpoint may be all that there is.
  survey_.end_ns = std::max(
      {survey_.end_ns, trimmed.coarse_until_ns, model.now().time_ns - model.first_time_ns()});
  survey_.full_detail_ns = std::max<int64_t>(
      model.full_detail_from().value_or(Mark{}).time_ns - model.first_time_ns(), 0);
  // Without a framework, a program may allocate once and then compute to its end.
  if (source_.info().ending == Ending::kExited && LayerIsOn(source_.info(), "allocator") &&
      latest_work_ns_ && survey_.end_ns - *latest_work_ns_ <= kLongestTeardownNs) {
    survey_.teardown_ns = latest_work_ns_;
  }
  survey_.events = model.now().position;
  survey_.failures = model.failures();
  for (Failure& failure : survey_.failures) failure.state.reset();

  std::vector<Turn> steps;
  for (size_t i = 0; i < trimmed.steps.size(); ++i) {
    const int64_t end_ns = static_cast<int64_t>(i + 1) * trimmed.bucket_ns;
    if (trimmed.steps[i] == 0) continue;
    NoteTurn(steps, std::min(end_ns, trimmed.coarse_until_ns), trimmed.steps[i]);
  }
  for (const Turn& turn : survey_.steps) {
    if (steps.empty() || turn.to > steps.back().to) steps.push_back(turn);
  }
  survey_.steps = std::move(steps);

  if (std::ranges::none_of(survey_.phases, [](const Turn& turn) {
        return static_cast<Phase>(turn.to) == Phase::kForward ||
               static_cast<Phase>(turn.to) == Phase::kBackward ||
               static_cast<Phase>(turn.to) == Phase::kEvaluation;
      })) {
    survey_.phases.clear();
  }
  for (const Device* device : model.devices()) {
    survey_.devices.push_back(SurveyDevice(*device, model, source_.info()));
  }
  for (const Turn& turn : survey_.named_phases) {
    while (survey_.path_names.size() <= turn.to) {
      survey_.path_names.push_back(phases().code().PathName(survey_.path_names.size()));
    }
  }
  survey_.categories = categories_;
  survey_.coverage = AssessCoverage(source_, &model);
  return std::move(survey_);
}

absl::StatusOr<TimelineSurvey> SurveyTimeline(const Reading& reading) {
  TimelineSurveyor surveyor(reading);
  ABSL_ASSIGN_OR_RETURN(const auto model, Replay(reading, surveyor));
  return surveyor.Finish(*model);
}

}  // namespace vramshim
