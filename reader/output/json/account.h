// The table that adds up to what a device reports, and the host's memory. Each writes a value.
#pragma once

#include "reader/analysis/moments/account.h"
#include "reader/analysis/verdict/summary.h"
#include "reader/output/json/writer.h"

namespace vramshim {

void WriteAccount(const Account& account, JsonWriter& json);
void WriteHost(const ProcessSummary& process, JsonWriter& json);

}  // namespace vramshim
