#include "recorder/presence.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "recorder/threads.h"

namespace vramshim::recorder {
namespace {

constexpr uint64_t kHour = 3600 * kSecond;

// On a thread of its own: the lock belongs to a table of descriptors, and a network file system
// may be slow to grant it.
void* HoldLock(void* process_folder) {
  LeaveDescriptorTable();
  // Where that was denied, the table is the job's, and nothing of ours may stay open in it.
  for (int standard = 0; standard < 3; ++standard) {
    if (fcntl(standard, F_GETFD) >= 0) return nullptr;
  }
  for (uint64_t pause = 10 * kMillisecond;; pause = std::min(2 * pause, kHour)) {
    if (const File folder(*static_cast<const Path*>(process_folder), O_RDONLY | O_DIRECTORY);
        folder) {
      // Unlike one of flock, this lock is not passed on to a forked child.
      struct flock lock = {.l_type = F_RDLCK, .l_whence = SEEK_SET};
      if (fcntl(folder.descriptor(), F_SETLK, &lock) != 0) return nullptr;
      // A folder that is removed is made anew, and the lock would stay with the old one.
      for (struct stat status = {};
           fstat(folder.descriptor(), &status) == 0 && status.st_nlink != 0;) {
        Bell().Wait(0, 10 * kSecond);
      }
      pause = 10 * kMillisecond;
    }
    Bell().Wait(0, pause);
  }
}

}  // namespace

void ShowPresence(const Path& process_folder) {
  // A process has one recording, and a forked child has its own copy of this.
  static constinit Path folder;
  folder = process_folder;
  StartThread("vramshim-alive", HoldLock, &folder);
}

bool IsPresent(const Path& process_folder) {
  const File folder(process_folder, O_RDONLY | O_DIRECTORY);
  struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
  return folder && fcntl(folder.descriptor(), F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

}  // namespace vramshim::recorder
