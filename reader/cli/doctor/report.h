// The output of `doctor`.
#pragma once

#include "reader/cli/doctor/checkup.h"
#include "reader/output/json/writer.h"
#include "reader/output/text/writer.h"

namespace vramshim {

void WriteCheckup(const Checkup& checkup, JsonWriter& json);
void WriteCheckup(const Checkup& checkup, TextWriter& out);

}  // namespace vramshim
