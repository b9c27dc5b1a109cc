// What `info` shows.
#pragma once

#include "reader/analysis/process/inventory.h"
#include "reader/output/json/writer.h"
#include "reader/output/text/writer.h"

namespace vramshim {

void WriteInventory(const Inventory& inventory, JsonWriter& json);
void WriteInventory(const Inventory& inventory, TextWriter& out);

}  // namespace vramshim
