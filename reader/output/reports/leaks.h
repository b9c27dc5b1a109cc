// The `leaks` verb's text and JSON.
#pragma once

#include "reader/analysis/verdict/summary.h"
#include "reader/output/json/writer.h"
#include "reader/output/text/writer.h"

namespace vramshim {

// At most `limit` lines of each device.
void WriteLeaks(const ProcessSummary& process, size_t limit, Sites& sites, TextWriter& out);
void WriteLeaks(const ProcessSummary& process, size_t limit, Sites& sites, JsonWriter& json);

}  // namespace vramshim
