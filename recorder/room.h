// How much of a file system a recording may take.
#pragma once

#include <cstdint>
#include <optional>

#include "recorder/files.h"

namespace vramshim::recorder {

struct Room {
  uint64_t free;  // More than any budget, where the file system does not say.
  uint64_t total;
  bool in_memory;
  bool on_network;
};

// Of the nearest folder that exists. May hang for as long as a network file system does.
std::optional<Room> RoomAt(Path path);

bool IsOnNetworkFileSystem(const Path& path);

// What a process's files may add up to on a disk, given that they now take `held`. It shrinks as
// the disk fills, whoever fills it, and leaves nearly all of what is free to the job.
uint64_t DiskAllowance(const Room& room, uint64_t held);

}  // namespace vramshim::recorder
