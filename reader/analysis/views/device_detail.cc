#include "reader/analysis/views/device_detail.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"

namespace vramshim {
namespace {

// Where there are blocks, the page sums them for a closer look, and needs fewer buckets.
size_t BucketsWorthHaving(const DetailSurvey& survey, Basis basis, const DetailRequest& request,
                          int64_t window_ns) {
  constexpr size_t kAboutAScreen = 2000;
  const size_t by_events = basis == Basis::kBlocks ? survey.events / 256 : 4 * survey.events;
  return std::min(
      {std::max(by_events, kAboutAScreen), request.most_buckets, std::max<size_t>(window_ns, 1)});
}

}  // namespace

absl::StatusOr<DetailSurvey> SurveyDetail(const Reading& reading) {
  TimelineSurveyor surveyor(reading);
  ABSL_ASSIGN_OR_RETURN(const auto model, Replay(reading, surveyor));
  const Mark begin = model->full_detail_from().value_or(Mark{.position = 1});
  const Mark& end = model->now();
  DetailSurvey survey{
      .timeline = surveyor.Finish(*model),
      .failures = model->failures(),
      .events = end.position,
      .full_detail_ns = std::max<int64_t>(begin.time_ns - model->first_time_ns(), 0),
      .has_times = std::cmp_greater(end.time_ns - model->first_time_ns(), end.position)};
  // A checkpoint may be all that there is.
  survey.timeline.end_ns = std::max(survey.timeline.end_ns, end.time_ns - model->first_time_ns());
  for (const Device* device : model->devices()) {
    survey.landmarks[device->index()] = {begin.position, device->peak().mark.position,
                                         end.position};
  }
  for (Failure& failure : survey.failures) {
    if (failure.state) survey.landmarks[failure.device].push_back(failure.mark.position);
    failure.state.reset();
  }
  return survey;
}

absl::StatusOr<DeviceDetail> ReadDetail(const Reading& reading, const DetailSurvey& survey,
                                        const DetailRequest& request) {
  const std::vector<SurveyedDevice>& devices = survey.timeline.devices;
  const auto device = std::ranges::find(
      devices, request.device, [](const SurveyedDevice& each) { return each.identity.index; });
  if (device == devices.end()) {
    return absl::NotFoundError(
        absl::StrCat(ProcessName(reading.source.info()), " did not use GPU ", request.device, "."));
  }
  const int64_t from_ns = std::clamp<int64_t>(request.elapsed_ns.lowest, 0, survey.timeline.end_ns);
  const int64_t to_ns = std::clamp(request.elapsed_ns.highest, from_ns, survey.timeline.end_ns);
  DeviceDetail detail{.elapsed_ns = {from_ns, to_ns}};
  const StackRequest stacking{BucketsWorthHaving(survey, device->basis, request, to_ns - from_ns),
                              detail.elapsed_ns, request.device};
  ABSL_ASSIGN_OR_RETURN(detail.timeline, StackTimeline(reading, survey.timeline, stacking));
  if (device->basis != Basis::kBlocks && device->basis != Basis::kDriver) return detail;

  const int64_t first_ns = survey.timeline.coverage.first_time_ns;
  LifeLogBuilder builder(
      {.device = static_cast<uint8_t>(request.device),
       .layer = device->basis == Basis::kBlocks ? Layer::kAllocator : Layer::kDriver,
       .window = {first_ns + from_ns, first_ns + to_ns},
       .budget = request.budget,
       .landmarks = survey.landmarks.at(request.device)});
  ABSL_ASSIGN_OR_RETURN(const auto model, Replay(reading, builder));
  detail.log = builder.Finish(*model);
  return detail;
}

}  // namespace vramshim
