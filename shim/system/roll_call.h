#pragma once

#include <string_view>

namespace vramshim::shim {

// Under vramshim-run: records who the witness is, and tells it where this process records.
void AnswerRollCall(std::string_view process_folder);

}  // namespace vramshim::shim
