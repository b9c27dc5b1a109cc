// Memory by category, phase, module, operator or tensor.
#pragma once

#include <string>

#include "reader/analysis/moments/groups.h"
#include "reader/analysis/verdict/names.h"
#include "reader/output/json/writer.h"
#include "reader/output/text/writer.h"

namespace vramshim {

// One device's table, or its fields in the object under way.
void WriteGroups(const BlockGroups& groups, TextWriter& out);
void AddGroups(const BlockGroups& groups, JsonWriter& json);

// A table for each kind of name that was given.
void WriteNames(const NamedMemory& names, TextWriter& out);
// "head:output [8, 512] float32", or "from layers.3.mlp (40%), and others". Empty without names.
std::string DescribeNames(const NamedMemory& names);
// Adds "modules" and "tensors" to the object under way.
void AddNames(const NamedMemory& names, JsonWriter& json);

}  // namespace vramshim
