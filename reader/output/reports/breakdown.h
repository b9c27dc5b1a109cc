// What lies inside a library, and the parts of memory that have a name of their own.
#pragma once

#include <cstddef>
#include <string>

#include "reader/analysis/moments/breakdown.h"
#include "reader/output/json/writer.h"
#include "reader/output/text/writer.h"

namespace vramshim {

// "transformers/loss/loss_utils.py:44", for a row that has no room for the function.
std::string ShortPlaceOf(const LibraryLine& line);

// A table of the named parts, and those of each line that is opened. Nothing if there are none.
void WriteBreakdown(const Breakdown& breakdown, TextWriter& out);
void WriteLibraryLines(const Inside& inside, size_t limit, TextWriter& out, size_t indent = 2);
// Shares are of `total`. Nothing if no module is known.
void WriteModuleTree(const ModuleTree& tree, uint64_t total, TextWriter& out);

// These add fields to the object under way.
void AddBreakdown(const Breakdown& breakdown, JsonWriter& json);  // parts, inside
// site, bytes, lines, other_bytes, module_tree
void AddInside(const Inside& inside, JsonWriter& json);
void AddModuleTree(const ModuleTree& tree, JsonWriter& json);

}  // namespace vramshim
