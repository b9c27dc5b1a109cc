// The installed tree that this code is part of, and the administrator's defaults in it.
#pragma once

#include <string_view>

#include "common/text.h"

namespace vramshim::shim {

// The folder above lib/ or bin/. Empty if it cannot be found.
std::string_view InstallPrefix();

Text SiteFilePath();

// What the last line "variable=value" gives, or empty. The file is read on first use.
std::string_view SiteValue(std::string_view variable);

// Says why the file cannot be read, or which of its lines set nothing.
void CheckSiteFile(void (*warn)(std::string_view message));

}  // namespace vramshim::shim
