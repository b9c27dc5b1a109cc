// Advice and the score, as `explain` shows them.
#pragma once

#include "reader/analysis/verdict/explain.h"
#include "reader/output/json/writer.h"
#include "reader/output/text/writer.h"

namespace vramshim {

// The score, and for a healthy run the one thing that is most worth doing.
void WriteReview(const Explanation& explanation, TextWriter& out);
// Adds "advice" and "score" to the object under way.
void AddReview(const Explanation& explanation, JsonWriter& json);

}  // namespace vramshim
