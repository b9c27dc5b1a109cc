// The text of --help.
#pragma once

#include "reader/cli/verb.h"

namespace vramshim {

void WriteOverview(TextWriter& out);
void WriteHelp(const Verb& verb, const std::vector<Option>& options, TextWriter& out);

}  // namespace vramshim
