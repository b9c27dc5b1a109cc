// What fuzz targets share: they make files of their input, and read those as a user would.
#pragma once

#include <string_view>

namespace vramshim::fuzz {

// Adds a file to this process's scratch folder.
void AddFile(std::string_view name, std::string_view bytes);

// Opens the files that were added, replays and reports on every process in them, and removes them.
// Refusing them is fine. Crashing, hanging or giving an id that stands for nothing is not.
void ReadFiles(std::string_view columns = "");
// The same, for the folder that holds them.
void ReadFolder();

}  // namespace vramshim::fuzz
