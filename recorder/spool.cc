#include "recorder/spool.h"

#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cinttypes>
#include <cstdio>

#include "recorder/walk_request.h"

namespace vramshim::recorder {
namespace {

constexpr char kLabel[] = "label";
constexpr char kSpoolsSuffix[] = "-spool";

// Keeps the label open, and so locked, with no descriptor and in no child. Nothing touches it.
constinit void* lock_holder = nullptr;
constinit pid_t lock_holders_process = 0;

bool WriteLabel(const File& file, const Placement& placement) {
  SpoolLabel label = {placement.header, placement.budget, placement.opened.load() ? 1U : 0U, {}};
  const std::string_view folder = placement.folder().view();
  std::copy_n(folder.data(), std::min(folder.size(), sizeof(label.folder) - 1), label.folder);
  return file.Write(&label, sizeof(label), 0);
}

bool HoldLock(const File& file) {
  if (flock(file.descriptor(), LOCK_EX | LOCK_NB) != 0) return false;
  void* const address = mmap(nullptr, 1, PROT_NONE, MAP_SHARED, file.descriptor(), 0);
  if (address == MAP_FAILED) return false;
  madvise(address, 1, MADV_DONTFORK);
  if (lock_holders_process == getpid()) munmap(lock_holder, 1);
  lock_holder = address;
  lock_holders_process = getpid();
  return true;
}

}  // namespace

Path SharedMemorySpools(uid_t user) {
  char path[64];
  std::snprintf(path, sizeof(path), "/dev/shm/vramshim-%u%s", user, kSpoolsSuffix);
  return Path(path);
}

Path LocalSpools(const Path& local_root) { return Path(local_root).Append(kSpoolsSuffix); }

Path SpoolIn(const Path& spools, const format::FileHeader& process) {
  char name[32];
  std::snprintf(name, sizeof(name), "%016" PRIx64, process.recording_id);
  return spools / name;
}

bool MakeSpool(const Placement& placement) {
  if (!MakeInOwnFolder(placement.spool)) return false;
  const Path path = placement.spool / kLabel;
  const Path unfinished = Path(path).Append(format::kUnfinishedSuffix);
  const File file(unfinished, O_RDWR | O_CREAT | O_TRUNC);
  if (!file || !WriteLabel(file, placement)) return false;
  // Without the lock it would pass for abandoned, so it is better left for its age to remove.
  return !HoldLock(file) || std::rename(unfinished.c_str(), path.c_str()) == 0;
}

void RelabelSpool(const Placement& placement) {
  WriteLabel(File(placement.spool / kLabel, O_WRONLY), placement);
}

bool HasLabel(const Path& spool) {
  return Exists(spool / kLabel) || Exists((spool / kLabel).Append(format::kUnfinishedSuffix));
}

bool ReadLabel(const Path& spool, SpoolLabel& label) {
  const File file(spool / kLabel, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  return file.Read(&label, sizeof(label), 0) && label.process.magic == format::kFileMagic &&
         label.process.version <= format::kVersion &&
         label.folder[sizeof(label.folder) - 1] == '\0';
}

bool IsAbandoned(const Path& spool) {
  const File file(spool / kLabel, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  return file && flock(file.descriptor(), LOCK_SH | LOCK_NB) == 0;
}

void RemoveSpool(const Path& spool) {
  // The label goes first, or some of the live files could be collected as if they were all.
  unlink((spool / kLabel).c_str());
  WithdrawWalkRequest(spool);
  FolderReader reader(spool);
  for (FolderEntry entry{}; reader.Next(entry);) {
    if (entry.name.ends_with(format::kSealedSuffix) ||
        entry.name.ends_with(format::kUnfinishedSuffix)) {
      unlink((spool / entry.name).c_str());
    }
  }
  if (rmdir(spool.c_str()) == 0) rmdir(spool.Parent().c_str());
}

}  // namespace vramshim::recorder
