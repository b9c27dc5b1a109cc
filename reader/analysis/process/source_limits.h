// What a source can tell at all, so that its silence is not taken for a finding.
#pragma once

#include "reader/input/source.h"

namespace vramshim {

// Whether another tool wrote it. Those keep no count of what they lose.
bool IsImported(const ProcessInfo& info);
// Whether that tool reads totals now and then, and knows no blocks.
bool IsPolled(const ProcessInfo& info);
bool SeesOoms(const ProcessInfo& info);
// False for a tool that watched only host memory.
bool SeesGpus(const ProcessInfo& info);
// False where silence about the ending means nothing, as in a snapshot.
bool TellsEnding(const ProcessInfo& info);

}  // namespace vramshim
