// Without "--", the command begins at the first word that is no option. One value too few or too
// many then moves that place, and another program would run in the job's stead.
#pragma once

#include <span>
#include <string>

namespace vramshim::launch {

struct GivenOption {
  std::string name;
  const char* argument = nullptr;  // As in the help. Null for a switch.
  std::string value;
  bool took_next_word = false;
};

// A sentence on why `command` may not be what was meant, and what to write. Empty if it is plain.
std::string DoubtAboutCommand(std::span<const GivenOption> options,
                              std::span<const std::string> command);

}  // namespace vramshim::launch
