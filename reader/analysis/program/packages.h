#pragma once

#include <map>
#include <string>

#include "reader/model/replay.h"

namespace vramshim {

// Names and versions of the Python packages beside those in the process's first stacks, as they
// are installed now. Empty where that folder is out of reach.
std::map<std::string, std::string> ListPackages(const Reading& reading);

}  // namespace vramshim
