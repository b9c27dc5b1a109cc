// The text of --help, and the same as JSON, from which manual pages and completions are made.
#pragma once

#include "reader/cli/verb.h"

namespace vramshim {

// The verb's own, and those that every verb has.
std::vector<Option> AllOptions(const Verb& verb);

// About one verb or, if that is null, about the program.
void WriteHelp(const Verb* verb, TextWriter& out);
void WriteHelp(const Verb* verb, JsonWriter& json);

}  // namespace vramshim
