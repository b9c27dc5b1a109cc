// Masks secrets in code, where only a string can hold one: `token=tok` names a variable.
#pragma once

#include <string>
#include <string_view>

namespace vramshim {

std::string MaskPythonLine(std::string_view line);
// What was valid JSON stays so.
std::string MaskJson(std::string_view json);

}  // namespace vramshim
