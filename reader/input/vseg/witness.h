// What vramshim-run saw of a process's end. recorder/witness.h specifies the file.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "reader/input/source.h"
#include "recorder/format.h"

namespace vramshim::vseg {

// The file's lines become facts under this prefix. Those about the cgroup do so only for a
// process on the witness's own host.
inline constexpr std::string_view kWitnessFacts = "witness.";

// Empty if the process had no witness. The file may not exist.
std::optional<std::string> WitnessPath(const ProcessInfo& info);

// Also corrects the ending, where the witness was the process's parent.
void AddTestimony(const format::FileHeader& process, ProcessInfo& info);

}  // namespace vramshim::vseg
