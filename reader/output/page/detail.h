// The parcel that source/data/detail.js reads.
#pragma once

#include <string>

#include "reader/analysis/program/sites.h"
#include "reader/analysis/views/device_detail.h"

namespace vramshim::page {

std::string PackDetail(const DeviceDetail& detail, const TimelineSurvey& survey,
                       const ProcessInfo& info, Sites& sites);

}  // namespace vramshim::page
