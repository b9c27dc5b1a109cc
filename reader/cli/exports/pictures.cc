#include "reader/output/pictures/pictures.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "reader/analysis/process/process.h"
#include "reader/analysis/ranks/narrative.h"
#include "reader/cli/exports/common.h"
#include "reader/cli/selection/comparing.h"
#include "reader/cli/selection/filters.h"
#include "reader/output/text/common.h"

namespace vramshim {
namespace {

using pictures::Drawing;

constexpr Option kStackByOption = {"--by", Takes::kChoice, "category|owner",
                                   "What a timeline's bands are (default: category)"};
constexpr Option kAxisOption = {"--axis", Takes::kChoice, "time|steps",
                                "Which of them get equal widths (default: time)"};

// The verdict on this process alone, as `explain --rank` gives it.
absl::StatusOr<std::string> TitleFor(Invocation& call, Source& source) {
  if (const auto title = call.arguments().Text("--title")) return *title;
  ABSL_ASSIGN_OR_RETURN(const Verdict verdict,
                        ExplainProcess(call.Read(source), call.device(), call.sites()));
  return verdict.summary;
}

absl::StatusOr<std::string> MakeTimelinePicture(Invocation& call, Drawing& drawing) {
  ABSL_ASSIGN_OR_RETURN(Source * source, call.SelectProcess());
  ABSL_ASSIGN_OR_RETURN(const Interval<int64_t> window, ReadWindow(call, *source));
  ABSL_ASSIGN_OR_RETURN(const TimelineSurvey survey, SurveyTimeline(call.Read(*source)));
  const ProcessInfo& info = source->info();
  const bool by_step = call.arguments().Text("--axis") == "steps";
  if (window.lowest > survey.end_ns) {
    return absl::InvalidArgumentError(absl::StrCat("--from is after the last event, which came ",
                                                   FormatDuration(survey.end_ns), " in."));
  }
  if (by_step && survey.steps.empty()) {
    return absl::FailedPreconditionError(
        absl::StrCat(info.path, " has no recorded steps. Leave out --axis."));
  }
  ABSL_ASSIGN_OR_RETURN(const StackedTimeline timeline,
                        StackTimeline(call.Read(*source), survey,
                                      {pictures::TimelineBuckets(survey, window, by_step), window,
                                       call.device(), by_step}));
  if (timeline.devices.empty()) {
    return call.device() ? NoSuchDevice(*call.device())
                         : absl::NotFoundError(absl::StrCat(
                               info.path, " has no GPU memory to draw. `explain` says why."));
  }
  ABSL_ASSIGN_OR_RETURN(const std::string title, TitleFor(call, *source));
  pictures::DrawHeading(title, DescribeProcess(info), drawing);
  const bool by_owner = call.arguments().Text("--by") == "owner";
  pictures::DrawTimeline(info, survey, timeline, by_owner ? StackBy::kOwner : StackBy::kCategory,
                         drawing);
  return title;
}

absl::StatusOr<std::string> MakeSegmentsPicture(Invocation& call, Drawing& drawing) {
  ABSL_ASSIGN_OR_RETURN(Source * source, call.SelectProcess());
  const ProcessInfo& info = source->info();
  const bool failed = info.ooms != 0 && !call.device();
  ABSL_ASSIGN_OR_RETURN(const Moment moment,
                        call.At({failed ? Moment::Kind::kOom : Moment::Kind::kPeak}));
  ABSL_ASSIGN_OR_RETURN(const StateAtMoment state,
                        FindState(call.Read(*source), moment, call.device()));
  if (IsPolled(info) || std::ranges::none_of(state.devices, &DeviceSnapshot::has_allocator)) {
    return absl::FailedPreconditionError(
        absl::StrCat(info.path, " has no allocator's segments to draw. Try --picture timeline."));
  }
  ABSL_ASSIGN_OR_RETURN(const std::string title, TitleFor(call, *source));
  pictures::DrawHeading(title, DescribeProcess(info), drawing);
  pictures::DrawSegments(info, state, call.sites(), drawing);
  return title;
}

absl::StatusOr<std::string> MakeRanksPicture(Invocation& call, Drawing& drawing) {
  ABSL_ASSIGN_OR_RETURN(const WindowEdges edges, ReadWindowEdges(call.arguments()));
  const std::optional<Interval<int64_t>> times = TimesOf(edges);
  if (!times) {
    return absl::InvalidArgumentError(
        "Each rank reaches such a moment at its own time, so with --picture ranks give --from "
        "and --to in seconds.");
  }
  ABSL_ASSIGN_OR_RETURN(const Selection selection, call.SelectJob());
  ABSL_ASSIGN_OR_RETURN(const RankComparison comparison, CompareJob(call, selection));
  const Attempt& attempt = comparison.focused();
  int64_t end_ns = 0;
  for (const size_t row : attempt.rows) end_ns = std::max(end_ns, comparison.rows[row].end_ns());
  const Interval<int64_t> window = {times->lowest, std::min(times->highest, end_ns)};
  if (window.lowest > window.highest) {
    return absl::InvalidArgumentError(absl::StrCat("--from is after the job's end, which came ",
                                                   FormatDuration(window.highest), " in."));
  }
  std::vector<std::pair<Source*, TimelineRequest>> requests;
  for (const size_t row : attempt.rows) {
    const auto request = pictures::RankTimelineRequest(comparison.rows[row], window);
    requests.emplace_back(request ? selection.processes[row] : nullptr,
                          request.value_or(TimelineRequest()));
  }
  const auto show = [&](double done) { call.progress().Show("Drawing all ranks", done); };
  ABSL_ASSIGN_OR_RETURN(const std::vector<Timeline> timelines,
                        BuildTimelines(requests, ThreadCount(call.arguments()), show));
  const std::string title =
      call.arguments().Text("--title").value_or(DescribeOutcome(comparison, attempt));
  pictures::DrawHeading(
      title,
      absl::StrCat("Job ", comparison.job, ", ", Counted(attempt.rows.size(), "process"), ". ",
                   DescribeAftermath(comparison, attempt), " ", DescribeAttempts(comparison)),
      drawing);
  pictures::DrawRanks(comparison, timelines, window, drawing);
  return title;
}

struct Picture {
  std::string_view name;
  std::vector<Option> options;
  absl::StatusOr<std::string> (*make)(Invocation&, Drawing&);  // Returns its title.
};

// The first is the default.
std::vector<Picture> Pictures() {
  return {{"timeline", {kFromOption, kToOption, kStackByOption, kAxisOption}, MakeTimelinePicture},
          {"segments", {kAtOption}, MakeSegmentsPicture},
          {"ranks", {kFromOption, kToOption}, MakeRanksPicture}};
}

std::vector<Option> PictureOptions() {
  return WithOptionsOf(
      Pictures(),
      {{"--picture", Takes::kChoice, "timeline|segments|ranks", "What to draw (default: timeline)"},
       {"--theme", Takes::kChoice, "light|dark", "A picture's background (default: light)"},
       {"--title", Takes::kText, "TEXT", "A picture's heading (default: the verdict)"}});
}

template <bool kAsPng>
absl::Status ExportPicture(Invocation& call) {
  ABSL_ASSIGN_OR_RETURN(const Picture chosen,
                        ChooseVariant(call.arguments(), "--picture", Pictures()));
  Drawing drawing(call.arguments().Text("--theme") == "dark");
  ABSL_ASSIGN_OR_RETURN(const std::string title, chosen.make(call, drawing));
  if (kAsPng) return pictures::WritePng(drawing, call.out());
  pictures::WriteSvg(drawing, title, call.out());
  return absl::OkStatus();
}

}  // namespace

ExportFormat SvgFormat() {
  return {.name = "svg",
          .summary = "A --picture of the timeline, the segments or the ranks",
          .options = PictureOptions(),
          .run = ExportPicture<false>};
}

ExportFormat PngFormat() {
  return {.name = "png",
          .summary = "The same in pixels",
          .options = PictureOptions(),
          .run = ExportPicture<true>,
          .binary = true};
}

}  // namespace vramshim
