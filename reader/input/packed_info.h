// Lets a Packer and an Unpacker take a ProcessInfo.
#pragma once

#include "reader/input/packing.h"
#include "reader/input/source.h"

namespace vramshim {

VRAMSHIM_PACKED(ProcessInfo, path, format, job, pid, rank, local_rank, world_size, facts,
                device_facts, ending, ended_in_exec, exit_code, signal, start_unix_ns, duration_ns,
                events, lost_events, ooms, trimmed, starts_late, totals_partial,
                last_moment_missing, file_count, file_bytes)

}  // namespace vramshim
