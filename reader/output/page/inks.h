// The palette, as the page's style sheet and canvases name its colours.
#pragma once

#include <string>

#include "reader/output/style/palette.h"

namespace vramshim::page {

std::string InkOf(const Band& band);
std::string InkOf(Phase phase);
std::string InkOfPath(PathId path);

// CSS that sets --INK for each, in both themes.
std::string InkRules();

}  // namespace vramshim::page
