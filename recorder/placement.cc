#include "recorder/placement.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstdio>
#include <cstring>

#include "recorder/identity.h"
#include "recorder/pages.h"
#include "recorder/room.h"
#include "recorder/spool.h"
#include "recorder/threads.h"

namespace vramshim::recorder {
namespace {

// Up to kMaxLiveSegments of them are mapped, and count towards the job's resident memory.
constexpr uint64_t kLargestSegment = uint64_t{1} << 20;
constexpr uint64_t kSmallestSegment = uint64_t{64} << 10;
static_assert(kLargestSegment <= format::kMaxSegmentSize);

// A container's /dev/shm has 64 MiB for all ranks and their data loaders.
constexpr uint64_t kSegmentsInFreeMemory = 512;
constexpr uint64_t kLeastFreeMemory = uint64_t{4} << 20;

bool TrySpool(Placement& placement, const Path& root, uint64_t max_size, bool must_be_memory) {
  const std::optional<Room> room = RoomAt(root);
  if (!room || (room->in_memory ? room->free < kLeastFreeMemory : must_be_memory)) return false;
  const uint64_t share = room->in_memory ? room->free / kSegmentsInFreeMemory : kLargestSegment;
  placement.spool = SpoolIn(root, placement.header);
  placement.spool_in_memory = room->in_memory;
  placement.segment_size =
      std::clamp(std::bit_floor(std::min(max_size / 32, share)), kSmallestSegment, kLargestSegment);
  placement.header.chunk_count = (placement.segment_size / format::kChunkSize) - 1;
  // After a kill the live segments join the sealed files.
  placement.budget = max_size - (kMaxLiveSegments * placement.segment_size);
  if (MakeSpool(placement)) return true;
  const int error = errno;
  RemoveSpool(placement.spool);
  errno = error;
  return false;
}

// Under a sparse mapping, a full tmpfs would be a SIGBUS in the job.
bool ReserveSpace(const File& file, size_t size) {
  if (fallocate(file.descriptor(), 0, 0, static_cast<off_t>(size)) == 0) return true;
  if (errno != EOPNOTSUPP && errno != ENOSYS && errno != EINVAL) return false;
  Pages<char> zeros;
  return zeros.Resize(size) && file.Write(zeros.begin(), size, 0);
}

bool Prefault(void* address, size_t size) {
  // Linux 5.14 turns a page that cannot be written into an error here. Earlier ones refuse the
  // advice, and stamping the chunks faults them in.
  constexpr int kPopulateWrite = 23;
  return madvise(address, size, kPopulateWrite) == 0 || errno != EFAULT;
}

uint64_t* MapStamped(const Placement& placement, uint64_t segment, int flags, int descriptor) {
  const size_t size = placement.segment_size;
  void* const address = mmap(nullptr, size, PROT_READ | PROT_WRITE, flags, descriptor, 0);
  if (address == MAP_FAILED) return nullptr;
  madvise(address, size, MADV_DONTFORK);
  if (!Prefault(address, size)) {
    munmap(address, size);
    errno = ENOSPC;
    return nullptr;
  }
  auto* const words = static_cast<uint64_t*>(address);
  const format::FileHeader header =
      HeaderForFile(placement.header, format::FileType::kLive, segment);
  const format::LiveStatus status = {.heartbeat_unix_ns = UnixTimeNs()};
  std::memcpy(words, &header, sizeof(header));
  std::memcpy(words + (format::kLiveStatusOffset / 8), &status, sizeof(status));
  for (size_t at = format::kChunkSize; at < size; at += format::kChunkSize) {
    words[at / 8] = format::kEmptyChunk;
  }
  return words;
}

uint64_t* MapFile(const Placement& placement, uint64_t segment) {
  const Path path = SegmentPath(placement.spool, segment, format::kLiveSuffix);
  const Path unfinished = Path(path).Append(format::kUnfinishedSuffix);
  const File file(unfinished, O_RDWR | O_CREAT | O_EXCL);
  if (!file) return nullptr;
  uint64_t* const words = ReserveSpace(file, placement.segment_size)
                              ? MapStamped(placement, segment, MAP_SHARED, file.descriptor())
                              : nullptr;
  if (words != nullptr && std::rename(unfinished.c_str(), path.c_str()) == 0) return words;
  if (words != nullptr) munmap(words, placement.segment_size);
  Discard(unfinished);
  return nullptr;
}

}  // namespace

bool ChooseSpool(Placement& placement, const Path& local_root, uint64_t max_size) {
  if (TrySpool(placement, SharedMemorySpools(geteuid()), max_size, true)) return true;
  placement.spool_is_unusual = true;
  return TrySpool(placement, LocalSpools(local_root), max_size, false) ||
         (MakeFolders(placement.wanted_folder, kFolderLevels) &&
          TrySpool(placement, placement.wanted_folder / kInnerSpools, max_size, false));
}

uint64_t* MapSegment(const Placement& placement, uint64_t segment) {
  // Any page that a disk backs can fault or stall, in whichever thread touches it.
  if (placement.spool_in_memory) {
    if (uint64_t* const words = MapFile(placement, segment)) return words;
    // After a kill, the earlier live files would pass for the whole of the last moment.
    for (uint64_t back = 1; back <= std::min<uint64_t>(segment, kMaxLiveSegments); ++back) {
      unlink(SegmentPath(placement.spool, segment - back, format::kLiveSuffix).c_str());
    }
  }
  return MapStamped(placement, segment, MAP_PRIVATE | MAP_ANONYMOUS, -1);
}

void RemoveSegment(const Placement& placement, uint64_t segment, uint64_t* words) {
  munmap(words, placement.segment_size);
  if (placement.spool_in_memory) {
    unlink(SegmentPath(placement.spool, segment, format::kLiveSuffix).c_str());
  }
}

}  // namespace vramshim::recorder
