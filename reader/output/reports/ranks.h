// The `ranks` verb, and the parts of it that `explain` shows.
#pragma once

#include <optional>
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
// Adds present_ranks, missing_ranks, first_failure and their kin to the object under way.
void AddAttempt(const RankComparison& comparison, const Attempt& attempt, JsonWriter& json);
// The fields of a process in `explain` that its digest can answer.
void AddBriefProcess(const RankRow& row, JsonWriter& json);

}  // namespace vramshim
