#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "reader/input/event.h"
#include "reader/input/source.h"
#include "reader/input/vseg/snapshot.h"

namespace vramshim::vseg {

// `on_damage` is told of each thing that is wrong, as the stream comes to it.
std::unique_ptr<EventStream> OpenStream(std::shared_ptr<const Snapshot> snapshot, Symbols& symbols,
                                        std::function<void(Damage)> on_damage);

}  // namespace vramshim::vseg
