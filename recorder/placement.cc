#include "recorder/placement.h"

#include <sys/mman.h>
#include <sys/statfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <tuple>

#include "recorder/identity.h"
#include "recorder/pages.h"
#include "recorder/threads.h"

namespace vramshim::recorder {
namespace {

// statfs types on which a mapped page can stall or fault: NFS, Lustre, GPFS, BeeGFS, Ceph, Panasas,
// Weka, OrangeFS, SMB in three kinds, AFS in two, 9p, GFS2, OCFS2, and whatever is behind FUSE.
constexpr uint32_t kNetworkTypes[] = {0x6969,     0x0bd00bd0, 0x47504653, 0x19830326, 0x00c36400,
                                      0xaad7aaea, 0x18031977, 0x20030528, 0x517b,     0xff534d42,
                                      0xfe534d42, 0x5346414f, 0x6b414653, 0x01021997, 0x01161970,
                                      0x7461636f, 0x65735546};

// Under a sparse mapping, a full disk would be a SIGBUS in the job.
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

void Stamp(const Placement& placement, uint64_t segment, uint64_t* words) {
  const format::FileHeader header =
      HeaderForFile(placement.header, format::FileType::kLive, segment);
  const format::LiveStatus status = {.heartbeat_unix_ns = UnixTimeNs()};
  std::memcpy(words, &header, sizeof(header));
  std::memcpy(words + (format::kLiveStatusOffset / 8), &status, sizeof(status));
  for (size_t at = format::kChunkSize; at < placement.segment_size; at += format::kChunkSize) {
    words[at / 8] = format::kEmptyChunk;
  }
}

void* Map(size_t size, int flags, int descriptor) {
  void* const address = mmap(nullptr, size, PROT_READ | PROT_WRITE, flags, descriptor, 0);
  if (address == MAP_FAILED) return nullptr;
  madvise(address, size, MADV_DONTFORK);
  if (Prefault(address, size)) return address;
  munmap(address, size);
  errno = ENOSPC;
  return nullptr;
}

bool CanMapIn(Placement& placement, const Path& folder) {
  placement.work_folder = folder;
  if (!MakeFolders(folder, kFolderLevels)) return false;
  const Path path = SegmentPath(folder, 0, format::kUnfinishedSuffix);
  const File file(path, O_RDWR | O_CREAT | O_EXCL);
  if (!file) return false;
  void* const address = ReserveSpace(file, placement.segment_size)
                            ? Map(format::kChunkSize, MAP_SHARED, file.descriptor())
                            : nullptr;
  const int error = errno;
  if (address != nullptr) munmap(address, format::kChunkSize);
  unlink(path.c_str());
  errno = error;
  return address != nullptr;
}

bool MeansNoMapping(int error) {
  return error == ENODEV || error == EINVAL || error == EOPNOTSUPP || error == ENOSYS;
}

void RemoveEmptyFolders(const Path& folder) {
  if (rmdir(folder.c_str()) == 0) rmdir(folder.Parent().c_str());
}

}  // namespace

bool IsOnNetworkFileSystem(Path path) {
  struct statfs status = {};
  while (statfs(path.c_str(), &status) != 0) {
    if (errno != ENOENT || path.view().size() <= 1) return errno == EIO || errno == ESTALE;
    path = path.Parent();
  }
  return std::ranges::count(kNetworkTypes, static_cast<uint32_t>(status.f_type)) != 0;
}

bool ChoosePlacement(Placement& placement, const Path& local_folder, bool stage, Trouble& trouble) {
  const Path wanted = placement.folder;
  if (!stage && CanMapIn(placement, wanted)) return true;
  const int error = stage ? 0 : errno;
  const bool have_local =
      MakeOwnFolder(local_folder.Parent().Parent()) && CanMapIn(placement, local_folder);
  const int local_error = errno;

  if (have_local && (stage || MeansNoMapping(error))) {
    errno = error;
    if (!stage) {
      trouble.ReportError("map files in", wanted.c_str(),
                          "Copying them there from a local folder.");
    }
    return MakeWorkFolder(placement);
  }
  if (have_local) {
    RemoveEmptyFolders(wanted);
    placement.folder = local_folder;
    Path consequence("Recording to ");
    consequence.Append(local_folder.Parent().view())
        .Append(" instead; set VRAMSHIM_DIR to choose.");
    errno = error;
    trouble.ReportError("write to", wanted.Parent().Parent().c_str(), consequence.c_str());
    return true;
  }

  RemoveEmptyFolders(local_folder);
  placement.work_folder = wanted;
  placement.segments_are_files = false;
  const bool was_made = !stage && access(wanted.c_str(), F_OK) == 0;
  if (stage || (was_made && error != EACCES && error != EROFS && error != EMFILE)) {
    errno = stage ? local_error : error;
    trouble.ReportError("map files in", (stage ? local_folder : wanted).c_str(),
                        "Writing four times a second instead, so a kill may lose the last moment.");
    return true;
  }
  RemoveEmptyFolders(wanted);
  errno = error;
  trouble.ReportError("write to", wanted.Parent().Parent().c_str(),
                      "Nothing is recorded. Set VRAMSHIM_DIR to a folder that can be written.");
  return false;
}

bool MakeWorkFolder(const Placement& placement) {
  if (!MakeFolders(placement.work_folder, kFolderLevels)) return false;
  if (!placement.mirrored()) return true;
  // Without the link, only a reader of the real folder can collect what a kill leaves here.
  std::ignore =
      symlink(placement.folder.c_str(), (placement.work_folder / kDestinationLink).c_str());
  return true;
}

uint64_t* MapSegment(const Placement& placement, uint64_t segment) {
  const size_t size = placement.segment_size;
  if (!placement.segments_are_files) {
    auto* const words = static_cast<uint64_t*>(Map(size, MAP_PRIVATE | MAP_ANONYMOUS, -1));
    if (words != nullptr) Stamp(placement, segment, words);
    return words;
  }
  const Path path = SegmentPath(placement.work_folder, segment, format::kLiveSuffix);
  const Path unfinished = Path(path).Append(format::kUnfinishedSuffix);
  const File file(unfinished, O_RDWR | O_CREAT | O_EXCL);
  if (!file) return nullptr;
  auto* const words = static_cast<uint64_t*>(
      ReserveSpace(file, size) ? Map(size, MAP_SHARED, file.descriptor()) : nullptr);
  if (words != nullptr) {
    Stamp(placement, segment, words);
    if (std::rename(unfinished.c_str(), path.c_str()) == 0) return words;
  }
  if (words != nullptr) munmap(words, size);
  Discard(unfinished);
  return nullptr;
}

void RemoveSegment(const Placement& placement, uint64_t segment, uint64_t* words) {
  munmap(words, placement.segment_size);
  if (placement.segments_are_files) {
    unlink(SegmentPath(placement.work_folder, segment, format::kLiveSuffix).c_str());
  }
}

}  // namespace vramshim::recorder
