// What the program says about itself, by whichever route. None of it starts a recording.
#pragma once

#include <cstdint>
#include <string_view>

#include "recorder/record_kinds.h"

namespace vramshim::shim::annotations {

// Each nests by itself, so that one's stray pop cannot end another's scope.
enum class Channel : uint8_t { kPhase, kModule, kNvtx, kNvtxDomain };

void Push(Channel channel, std::string_view name, format::ScopeSource source);
// For a push that is not to be recorded, but whose pop will come.
void PushNothing(Channel channel);
void Pop(Channel channel);

void WriteValue(std::string_view name, double value);
uint64_t WriteMark(std::string_view text);

// Acts on the name of a range such as "vramshim:loss=0.31,step". False for any other name.
bool ObeyCommand(std::string_view name);

}  // namespace vramshim::shim::annotations
