#include "recorder/room.h"

#include <linux/magic.h>
#include <sys/statfs.h>

#include <algorithm>
#include <cerrno>

namespace vramshim::recorder {
namespace {

// NFS, Lustre, GPFS, BeeGFS, Ceph, Panasas, Weka, OrangeFS, SMB in three kinds, AFS in two, 9p,
// GFS2, OCFS2, and whatever is behind FUSE.
constexpr uint32_t kNetworkTypes[] = {0x6969,     0x0bd00bd0, 0x47504653, 0x19830326, 0x00c36400,
                                      0xaad7aaea, 0x18031977, 0x20030528, 0x517b,     0xff534d42,
                                      0xfe534d42, 0x5346414f, 0x6b414653, 0x01021997, 0x01161970,
                                      0x7461636f, 0x65735546};

constexpr uint64_t kPlenty = uint64_t{1} << 60;

}  // namespace

std::optional<Room> RoomAt(Path path) {
  struct statfs status = {};
  while (statfs(path.c_str(), &status) != 0) {
    if (errno != ENOENT || path.view().size() <= 1) return std::nullopt;
    path = path.Parent();
  }
  const auto type = static_cast<uint32_t>(status.f_type);
  const uint64_t unit = status.f_frsize != 0 ? status.f_frsize : status.f_bsize;
  const auto bytes = [&](uint64_t blocks) {
    return status.f_blocks == 0 || unit == 0 ? kPlenty : std::min(blocks, kPlenty / unit) * unit;
  };
  return Room{.free = bytes(status.f_bavail),
              .total = bytes(status.f_blocks),
              .in_memory = type == TMPFS_MAGIC || type == RAMFS_MAGIC,
              .on_network = std::ranges::count(kNetworkTypes, type) != 0};
}

bool IsOnNetworkFileSystem(const Path& path) {
  const std::optional<Room> room = RoomAt(path);
  return room ? room->on_network : errno == EIO || errno == ESTALE;
}

uint64_t DiskAllowance(const Room& room, uint64_t held) {
  // A share alone would let a thousand ranks fill the disk between them. Past the reserve, each
  // keeps only enough to explain a failure.
  const uint64_t reserve = std::min(room.total / 10, uint64_t{1} << 30);
  const uint64_t available = room.free + held;
  return std::max((available - std::min(available, reserve)) / 16,
                  std::min(available / 64, uint64_t{4} << 20));
}

}  // namespace vramshim::recorder
