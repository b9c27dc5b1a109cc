// What `info` and `verify` show.
#pragma once

#include "reader/analysis/process/inventory.h"
#include "reader/output/json/writer.h"
#include "reader/output/text/writer.h"

namespace vramshim {

void WriteInventory(const Inventory& inventory, JsonWriter& json);
void WriteInventory(const Inventory& inventory, TextWriter& out);

void WriteVerification(const Verification& verification, JsonWriter& json);
void WriteVerification(const Verification& verification, TextWriter& out);

}  // namespace vramshim
