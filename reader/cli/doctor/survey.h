// Looks at the machine and the settings. Each function fills in its part of a Checkup.
#pragma once

#include <optional>
#include <string>

#include "reader/cli/doctor/checkup.h"
#include "reader/cli/doctor/children.h"

namespace vramshim::doctor {

// As `name` is for a process that starts here.
std::string Absolute(const std::string& name);

void SurveyHost(Checkup& checkup);
void SurveyGpus(const Children& children, Checkup& checkup);
void SurveyFolder(const Children& children, Checkup& checkup);
void SurveySettings(const Children& children, Checkup& checkup);
void SurveyPreloads(Checkup& checkup);

// Of `wanted`, or else of the first in PATH. No package is imported.
void SurveyPython(const Children& children, const std::optional<std::string>& wanted,
                  Checkup& checkup);

}  // namespace vramshim::doctor
