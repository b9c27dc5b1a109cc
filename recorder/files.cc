#include "recorder/files.h"

#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cinttypes>
#include <cstdio>
#include <cstring>

#include "recorder/pages.h"

namespace vramshim::recorder {

Path& Path::Append(std::string_view text) {
  const size_t size = std::min(text.size(), kCapacity - size_);
  std::copy_n(text.data(), size, text_ + size_);
  size_ += size;
  text_[size_] = '\0';
  return *this;
}

Path Path::Parent() const {
  const size_t slash = view().rfind('/');
  if (slash == std::string_view::npos) return Path(".");
  return Path({text_, std::max<size_t>(slash, 1)});
}

Path SegmentPath(const Path& folder, uint64_t segment, const char* suffix) {
  char name[64];
  std::snprintf(name, sizeof(name), "%010" PRIu64 "%s", segment, suffix);
  return folder / name;
}

// Descriptors go through bare system calls. The recorder's threads have a table of their own,
// which would confuse whatever in the job hooks these functions and tracks their numbers.
void File::Open(const Path& path, int flags, unsigned mode) {
  descriptor_ = static_cast<int>(
      syscall(SYS_openat, AT_FDCWD, path.c_str(), flags | O_CLOEXEC | O_NOCTTY, mode));
}

File::File(const Path& path, int flags) { Open(path, flags, 0600); }

File::~File() {
  const int error = errno;
  Close();
  errno = error;
}

bool File::Close() {
  const int descriptor = std::exchange(descriptor_, -1);
  return descriptor >= 0 && syscall(SYS_close, descriptor) == 0;
}

uint64_t File::Size() const { return std::max(syscall(SYS_lseek, descriptor_, 0L, SEEK_END), 0L); }

uint64_t File::Inode() const {
  struct stat status = {};
  return fstat(descriptor_, &status) == 0 ? status.st_ino : 0;
}

size_t File::ReadSome(void* data, size_t size, uint64_t offset) const {
  size_t done = 0;
  while (done < size) {
    const long count = syscall(SYS_pread64, descriptor_, static_cast<char*>(data) + done,
                               size - done, offset + done);
    if (count == 0) errno = ENODATA;
    if (count <= 0 && errno != EINTR) break;
    done += std::max(count, 0L);
  }
  return done;
}

bool File::Write(const void* data, size_t size, uint64_t offset) const {
  if (descriptor_ < 0) return false;  // errno still says why.
  for (size_t done = 0; done < size;) {
    const long count = syscall(SYS_pwrite64, descriptor_, static_cast<const char*>(data) + done,
                               size - done, offset + done);
    if (count == 0) errno = ENOSPC;
    if (count <= 0 && errno != EINTR) return false;
    done += std::max(count, 0L);
  }
  return true;
}

bool File::Truncate(uint64_t size) const { return syscall(SYS_ftruncate, descriptor_, size) == 0; }

NewFile::NewFile(const Path& path, unsigned mode) : path_(path) {
  if (access("/proc/thread-self/fd", X_OK) == 0) Open(path.Parent(), O_TMPFILE | O_WRONLY, mode);
  if (*this) return;
  Open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW, mode);
  is_named_ = static_cast<bool>(*this);
}

NewFile::~NewFile() {
  if (is_named_ && !is_published_) Discard(path_);
}

bool NewFile::Publish() {
  char source[64];
  std::snprintf(source, sizeof(source), "/proc/thread-self/fd/%d", descriptor());
  const auto link = [&] {
    return linkat(AT_FDCWD, source, AT_FDCWD, path_.c_str(), AT_SYMLINK_FOLLOW) == 0;
  };
  is_named_ = is_named_ || link() || (errno == EEXIST && unlink(path_.c_str()) == 0 && link());
  is_published_ = is_named_ && Close();
  return is_published_;
}

bool CopyBytes(const File& from, uint64_t from_offset, const File& to, uint64_t to_offset,
               uint64_t size) {
  Pages<char> buffer;
  if (!buffer.Resize(std::min<uint64_t>(size, 1 << 20))) return false;
  for (uint64_t done = 0; done < size; done += buffer.size()) {
    const size_t piece = std::min<uint64_t>(buffer.size(), size - done);
    if (!from.Read(buffer.begin(), piece, from_offset + done) ||
        !to.Write(buffer.begin(), piece, to_offset + done)) {
      return false;
    }
  }
  return true;
}

bool MakeFolders(const Path& folder, int private_levels) {
  const mode_t mode = private_levels > 0 ? 0700 : 0777;
  if (mkdir(folder.c_str(), mode) == 0 || errno == EEXIST) return true;
  const Path parent = folder.Parent();
  if (errno != ENOENT || parent.view() == folder.view()) return false;
  return MakeFolders(parent, private_levels - 1) &&
         (mkdir(folder.c_str(), mode) == 0 || errno == EEXIST);
}

bool MakeOwnFolder(const Path& folder) {
  struct stat status = {};
  if (!MakeFolders(folder, 1) || lstat(folder.c_str(), &status) != 0) return false;
  errno = EPERM;
  return status.st_uid == geteuid() || status.st_uid == 0;
}

bool MakeInOwnFolder(const Path& folder) {
  constexpr int kTries = 10;
  for (int tries = 0; tries < kTries; ++tries) {
    if (MakeOwnFolder(folder.Parent()) && (mkdir(folder.c_str(), 0700) == 0 || errno == EEXIST)) {
      return true;
    }
    if (errno != ENOENT) break;
  }
  return false;
}

void Discard(const Path& path) {
  const int error = errno;
  unlink(path.c_str());
  errno = error;
}

bool Exists(const Path& path) { return access(path.c_str(), F_OK) == 0 || errno != ENOENT; }

bool FolderReader::Next(FolderEntry& entry) {
  for (;;) {
    if (at_ == size_) {
      at_ = 0;
      size_ = std::max(syscall(SYS_getdents64, folder_.descriptor(), buffer_, sizeof(buffer_)), 0L);
      if (size_ == 0) return false;
    }
    const auto* found = reinterpret_cast<const dirent64*>(buffer_ + at_);
    const char* const name = buffer_ + at_ + offsetof(dirent64, d_name);
    at_ += found->d_reclen;
    entry = {name, found->d_type == DT_DIR, found->d_type == DT_REG};
    if (entry.name == "." || entry.name == "..") continue;
    struct stat status = {};
    if (found->d_type == DT_UNKNOWN &&
        fstatat(folder_.descriptor(), name, &status, AT_SYMLINK_NOFOLLOW) == 0) {
      entry = {name, S_ISDIR(status.st_mode), S_ISREG(status.st_mode)};
    }
    return true;
  }
}

}  // namespace vramshim::recorder
