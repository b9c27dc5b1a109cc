// The three pictures. Each adds to a drawing, between its heading and its notes.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "reader/analysis/moments/moment.h"
#include "reader/analysis/program/sites.h"
#include "reader/analysis/ranks/comparison.h"
#include "reader/analysis/views/stacked_timeline.h"
#include "reader/output/pictures/drawing.h"

namespace vramshim::pictures {

void DrawHeading(std::string_view title, std::string_view subtitle, Drawing& drawing);
// How to read it, and then how far to trust it. This ends the picture.
void DrawNotes(std::string_view guide, const Coverage& coverage, Drawing& drawing);

// As many as the picture can show, or fewer where steps are too narrow to be more than flicker.
size_t TimelineBuckets(const TimelineSurvey& survey, Interval<int64_t> window_ns, bool by_step);
void DrawTimeline(const ProcessInfo& process, const TimelineSurvey& survey,
                  const StackedTimeline& timeline, StackBy by, Drawing& drawing);

void DrawSegments(const ProcessInfo& process, const StateAtMoment& state, Sites& sites,
                  Drawing& drawing);

// `window_ns` counts from when the focused attempt began. `timelines` has one for each of its rows,
// as RankTimelineRequest asks for it. A row for which that gives nothing has an empty one.
std::optional<TimelineRequest> RankTimelineRequest(const RankRow& row, Interval<int64_t> window_ns);
void DrawRanks(const RankComparison& comparison, const std::vector<Timeline>& timelines,
               Interval<int64_t> window_ns, Drawing& drawing);

}  // namespace vramshim::pictures
