// Decodes a stream on a second thread while the first replays it.
#pragma once

#include <functional>
#include <memory>

#include "reader/input/event.h"

namespace vramshim {

// The stream calls this before it touches anything that its reader uses, such as the Symbols. It
// returns once the reader has dealt with all earlier batches and waits for the next, as it would
// with no second thread. False if the reader has gone: touch nothing then.
using AwaitReader = std::function<bool()>;

std::unique_ptr<EventStream> ReadAhead(
    const std::function<std::unique_ptr<EventStream>(AwaitReader)>& open);

}  // namespace vramshim
