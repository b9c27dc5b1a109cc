// Finds what launched this process, by its ancestors.
#pragma once

#include "common/text.h"

namespace vramshim::shim {

struct Launch {
  // A file name, "HOST-PID-TAG", on which the processes of one launch on one host agree.
  Text name;
  // Such a name for the program above this process that may start more without being asked.
  // Empty if there is none.
  Text supervisor;
  bool is_this_process = false;
  bool was_typed = false;  // At a shell's prompt, or in a notebook.
};

// `rank_variable` gave this process its rank, or is null.
Launch FindLaunch(const char* rank_variable);

// Whether this process was started with the variable as it is now.
bool WasInherited(const char* variable);

}  // namespace vramshim::shim
