// Tells whether a process is a redacted copy, whether its bundle is packed or not.
#pragma once

#include <string_view>

#include "reader/input/source.h"

namespace vramshim::bundle {

// `manifest` need only be its beginning.
bool SaysRedacted(std::string_view manifest);

bool IsRedacted(const ProcessInfo& process);

}  // namespace vramshim::bundle
