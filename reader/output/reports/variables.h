// What `top --by variable` shows, and a variable in other verbs' JSON.
#pragma once

#include <optional>
#include <vector>

#include "reader/analysis/moments/variables.h"
#include "reader/output/json/writer.h"
#include "reader/output/text/writer.h"

namespace vramshim {

void WriteVariables(const VariableGroups& groups, const ProcessInfo& info, TextWriter& out);
// by, walk, note, held_bytes, groups, other_bytes
void AddVariables(const VariableGroups& groups, const ProcessInfo& info, JsonWriter& json);

// variable, which is the path, and held_by
void AddVariable(const std::optional<Variable>& variable, JsonWriter& json);
// variables, with the largest few
void AddLargestVariables(const std::vector<Variable>& variables, JsonWriter& json);

}  // namespace vramshim
