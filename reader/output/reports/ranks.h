// The `ranks` verb, and the parts of it that `explain` shows.
#pragma once

#include <string>
#include <vector>

#include "reader/analysis/ranks/comparison.h"
#include "reader/output/json/writer.h"
#include "reader/output/text/writer.h"

namespace vramshim {

// Past `limit` rows, those that are alike share one. `next` is a command to suggest.
void WriteRanks(const RankComparison& comparison, size_t limit,
                const std::vector<std::string>& next, TextWriter& out);
void WriteRankTable(const RankComparison& comparison, size_t limit, TextWriter& out);
std::string BriefEnding(const RankRow& row);  // "OOM, exit 1"

void WriteRanks(const RankComparison& comparison, JsonWriter& json);
// Adds the fields of "job" to the object under way.
void AddJob(const RankComparison& comparison, JsonWriter& json);
// The first fields of a process, here and in `explain`.
void AddProcessOpening(const ProcessInfo& info, const Coverage& coverage, JsonWriter& json);
// The fields of a process in `explain` that its digest can answer.
void AddBriefProcess(const RankRow& row, JsonWriter& json);

}  // namespace vramshim
