// Records small jobs and reads them back, to learn what each layer does on this machine.
#pragma once

#include "reader/cli/doctor/checkup.h"
#include "reader/cli/doctor/children.h"

namespace vramshim::doctor {

struct SelfTestOptions {
  bool use_gpu = true;
  bool import_frameworks = true;
};

// Fills in the layers of a Checkup that has been surveyed.
void RunSelfTest(const Children& children, const SelfTestOptions& options, Checkup& checkup);

}  // namespace vramshim::doctor
