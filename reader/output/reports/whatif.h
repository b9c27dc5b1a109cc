// The `whatif` verb's output.
#pragma once

#include <string>

#include "reader/analysis/whatif/whatif.h"
#include "reader/output/json/writer.h"
#include "reader/output/text/writer.h"

namespace vramshim {

void WriteWhatIf(const WhatIf& answer, JsonWriter& json);
void WriteWhatIf(const WhatIf& answer, TextWriter& out);

// For other views: the answer in a sentence, and how a scenario differs from the recorded run.
std::string WhatIfHeadline(const WhatIf& answer);
std::string NameScenario(const Scenario& scenario, const WhatIf& answer);

}  // namespace vramshim
