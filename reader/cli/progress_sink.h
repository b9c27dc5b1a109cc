// For a verb that has the terminal to itself, and shows progress in its own way.
#pragma once

#include <functional>
#include <string_view>

namespace vramshim {

// While there is one, every Progress tells it instead of standard error, from whichever thread
// is reading. Set it while none is.
void SetProgressSink(std::function<void(std::string_view task, double done)> sink);

}  // namespace vramshim
