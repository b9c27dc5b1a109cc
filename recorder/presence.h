// Shows that a process is alive to those on its machine who cannot see it in the process table.
//
// It holds a lock on its folder. The kernel keeps that while the process is stopped and has no
// heartbeat, drops it however the process ends, and shows it in every pid namespace.
#pragma once

#include "recorder/files.h"

namespace vramshim::recorder {

// Returns at once. The folder may be made later.
void ShowPresence(const Path& process_folder);

// Asking takes no lock.
bool IsPresent(const Path& process_folder);

}  // namespace vramshim::recorder
