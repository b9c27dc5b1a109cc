// The `whatif` verb's output.
#pragma once

#include "reader/analysis/whatif.h"
#include "reader/output/json/writer.h"
#include "reader/output/text/writer.h"

namespace vramshim {

void WriteWhatIf(const WhatIf& answer, JsonWriter& json);
void WriteWhatIf(const WhatIf& answer, TextWriter& out);

}  // namespace vramshim
