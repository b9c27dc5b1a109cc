// The variables that put the shim into a command.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "launcher/options.h"

namespace vramshim::launch {

// Those that were installed with this program.
std::string LibraryPath();
std::string ReportPath();

// Why the library cannot be preloaded, or empty.
std::string WhyNotPreloadable();

// LD_PRELOAD with the shim after what it already names, and LD_LIBRARY_PATH if that is needed.
// The arguments are the values of the two so far.
std::vector<Assignment> PreloadVariables(std::string_view preload, std::string_view search_path);

// Makes VRAMSHIM_DIR absolute, so that processes which start elsewhere record in the same place.
void AnchorRecordingFolder();

// As one word that a shell reads back unchanged.
std::string ShellWord(std::string_view word);

// A string of JSON, which is also one of YAML.
std::string JsonString(std::string_view text);

}  // namespace vramshim::launch
