// The report of `diff`.
#pragma once

#include <cstddef>

#include "reader/analysis/compare/diff.h"
#include "reader/output/json/writer.h"
#include "reader/output/text/writer.h"

namespace vramshim {

// `limit` is of the lines that are listed. The others are summed, so the parts still add up.
void WriteDiff(const Diff& diff, size_t limit, TextWriter& out);
void WriteDiff(const Diff& diff, size_t limit, JsonWriter& json);

// For other reports: the table of lines alone, and the fields of the JSON.
void WriteChangedLines(const Diff& diff, size_t limit, TextWriter& out);
void AddDiff(const Diff& diff, size_t limit, JsonWriter& json);

}  // namespace vramshim
