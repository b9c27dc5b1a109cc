// `top --by variable`, which chooses its moment by the job's walks, and may ask for one.
#pragma once

#include "absl/status/status.h"
#include "reader/cli/invocation.h"

namespace vramshim {

absl::Status RunTopByVariable(Invocation& call);

}  // namespace vramshim
