// `explain --json`, whose names users' scripts rely on.
#pragma once

#include "reader/analysis/verdict/explain.h"
#include "reader/output/json/writer.h"

namespace vramshim {

void WriteExplanation(const Explanation& explanation, const Sites& sites, JsonWriter& json);

}  // namespace vramshim
