// Which job this process belongs to, and its place in it.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "common/text.h"

namespace vramshim::shim {

struct Job {
  Text name;
  Text launch;
  // As recorder/fact_names.h describes them. Both may be empty.
  Text supervisor;
  std::string_view unattended;
  std::optional<uint32_t> rank;
  std::optional<uint32_t> local_rank;
  std::optional<uint32_t> world_size;
  std::optional<uint32_t> requeues;
  std::optional<uint32_t> restarts;
};

// Call as late as possible: programs set their own rank.
Job IdentifyJob();

// The name that the override, a scheduler or a launcher gives the job. Empty if none does.
Text GivenJobName();

}  // namespace vramshim::shim
