// --print-env: for launchers whose workers inherit nothing from the command that starts them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "launcher/options.h"

namespace vramshim::launch {

struct WorkerNeeds {
  std::vector<Assignment> variables;
  std::string tree;        // The installed one, to read.
  std::string recordings;  // To write.
};

// From this process's settings.
WorkerNeeds NeedsOfWorkers();

struct Launcher {
  std::string_view name;
  std::string (*format)(const WorkerNeeds& needs);
  std::string_view usage;           // A sentence about what to do with that text.
  bool needs_another_step = false;  // So the sentence is shown even if the text is redirected.
};

// Null if there is none.
const Launcher* FindLauncher(std::string_view name);

}  // namespace vramshim::launch
