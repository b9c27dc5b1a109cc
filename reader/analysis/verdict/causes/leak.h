#pragma once

#include "reader/analysis/evidence/growth/leaks.h"
#include "reader/analysis/verdict/finding.h"

namespace vramshim {

// One finding for all the leaks on a device that matter, at the line of the largest.
Finding DescribeLeaks(const DeviceLeaks& device);
Finding DescribeLeak(const Leak& leak, int device);

}  // namespace vramshim
