#include "reader/cli/tui/session.h"

#include <algorithm>
#include <functional>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "reader/cli/verb.h"
#include "reader/output/text/common.h"
#include "reader/output/tui/listings.h"

namespace vramshim::tui {
namespace {

// The arguments narrow the jobs that they match. Any other can be opened too, at its newest run.
absl::StatusOr<Selection> ChooseJob(const Catalog& catalog, const Arguments& arguments,
                                    const std::string& id) {
  const absl::StatusOr<std::vector<Selection>> matching = SelectJobs(catalog, arguments);
  if (id.empty() && !matching.ok()) return matching.status();
  for (const Selection& each : matching.value_or(std::vector<Selection>())) {
    if (id.empty() || each.job->id == id) return each;
  }
  const std::string words[] = {"--job=" + id};
  ABSL_ASSIGN_OR_RETURN(const Arguments only_id, Arguments::Parse(ReadingOptions(), words));
  const absl::StatusOr<std::vector<Selection>> runs = SelectJobs(catalog, only_id);
  if (!runs.ok()) return absl::NotFoundError(absl::StrCat("Job ", id, " is no longer there."));
  return runs->front();
}

}  // namespace

absl::StatusOr<JobContent> Session::ReadJob(const std::string& id) {
  ABSL_ASSIGN_OR_RETURN(const Catalog* catalog, call_.Open(call_.Paths()));
  ABSL_ASSIGN_OR_RETURN(selection_, ChooseJob(*catalog, call_.arguments(), id));
  ABSL_ASSIGN_OR_RETURN(const Explanation explanation, call_.ExplainJob(selection_));
  const ExplainReport report{explanation, call_.sites(),
                             std::bind_front(&Invocation::CommandFor, &call_)};
  subject_ = KeyOf(*report.subject().info);
  return ListJob(report, *catalog);
}

absl::StatusOr<ProcessContent> Session::ReadProcess(const std::string& key) {
  source_ = std::ranges::max(selection_.processes, {}, [&](const Source* each) {
    return std::pair(KeyOf(each->info()) == key, KeyOf(each->info()) == subject_);
  });
  place_.reset();
  ABSL_ASSIGN_OR_RETURN(survey_, SurveyTimeline(call_.Read(*source_, 0, 2)));
  std::erase_if(survey_.devices, [&](const SurveyedDevice& device) {
    return call_.device().value_or(device.identity.index) != device.identity.index;
  });
  ProcessContent content{KeyOf(process()), DescribeProcess(process()),
                         process().ending == Ending::kRunning, survey_};
  content.survey.categories.reset();
  ABSL_ASSIGN_OR_RETURN(content.whole,
                        StackTimeline(call_.Read(*source_, 1, 2), survey_, {kFineBuckets}));
  return content;
}

absl::StatusOr<StackedTimeline> Session::ReadDetail(Interval<int64_t> window_ns) {
  return StackTimeline(call_.Read(*source_), survey_, {kFineBuckets, window_ns});
}

MomentContent Session::ReadMoment(const Spot& place, Grouping grouping) {
  if (place_ != place)
    state_ = FindState(call_.Read(*source_), {place.kind, place.number}, place.device);
  place_ = place;
  if (state_.ok()) {
    MomentContent content{place, grouping, ListSegments(*state_, call_.sites(), look_),
                          ListSites(process(), *state_, grouping, call_.sites(), look_)};
    if (survey_.devices.size() > 1) {
      for (Listing* listing : {&content.segments, &content.sites}) {
        Row& heading = listing->intro.front();
        heading.emplace(heading.begin(), absl::StrCat("GPU ", place.device, ": "), Style::kBold);
      }
    }
    return content;
  }
  const Listing excuse{
      Capture([&](TextWriter& out) { out.Paragraph(state_.status().message(), Style::kYellow); })};
  return {place, grouping, excuse, excuse};
}

}  // namespace vramshim::tui
