// Files and folders, without the heap. A function that returns false leaves the cause in errno.
#pragma once

#include <dirent.h>
#include <fcntl.h>

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace vramshim::recorder {

// One that grew too long is kept too long for the kernel, so using it fails cleanly.
class Path {
 public:
  Path() = default;
  explicit Path(std::string_view text) { Append(text); }

  Path& Append(std::string_view text);
  Path operator/(std::string_view name) const { return Path(*this).Append("/").Append(name); }
  Path Parent() const;

  const char* c_str() const { return text_; }
  std::string_view view() const { return {text_, size_}; }

 private:
  static constexpr size_t kCapacity = 4096;
  char text_[kCapacity + 1] = {};
  size_t size_ = 0;
};

Path SegmentPath(const Path& folder, uint64_t segment, const char* suffix);

class File {
 public:
  File() = default;
  File(const Path& path, int flags);
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  explicit operator bool() const { return descriptor_ >= 0; }
  int descriptor() const { return descriptor_; }

  uint64_t Size() const;
  uint64_t Inode() const;
  // Fewer bytes than asked for, at the end of the file or after an error.
  size_t ReadSome(void* data, size_t size, uint64_t offset) const;
  bool Read(void* data, size_t size, uint64_t offset) const {
    return ReadSome(data, size, offset) == size;
  }
  bool Write(const void* data, size_t size, uint64_t offset) const;
  bool Truncate(uint64_t size) const;
  // Network file systems send data, and report errors, as late as this.
  bool Close();

 protected:
  void Open(const Path& path, int flags, unsigned mode);

 private:
  int descriptor_ = -1;
};

// A file that others see under no name but its own: once it is published where the file system
// can, and else from the start. It replaces one of that name. Unless published, it is removed.
class NewFile : public File {
 public:
  explicit NewFile(const Path& path, unsigned mode = 0600);
  NewFile(const NewFile&) = delete;
  NewFile& operator=(const NewFile&) = delete;
  ~NewFile();

  bool Publish();

 private:
  const Path path_;
  bool is_named_ = false;
  bool is_published_ = false;
};

bool CopyBytes(const File& from, uint64_t from_offset, const File& to, uint64_t to_offset,
               uint64_t size);

// Makes what is missing. The last `private_levels` folders are for their owner alone.
bool MakeFolders(const Path& folder, int private_levels);

// Makes the folder, and fails if someone else did: it usually lies in a shared /tmp.
bool MakeOwnFolder(const Path& folder);

// Makes a private folder in one that MakeOwnFolder accepts, and that others remove when it is
// empty.
bool MakeInOwnFolder(const Path& folder);

// Removes a file that could not be finished, and leaves the cause in errno.
void Discard(const Path& path);

bool Exists(const Path& path);

struct FolderEntry {
  std::string_view name;
  bool is_folder;  // A symbolic link is neither.
  bool is_file;
};

class FolderReader {
 public:
  explicit FolderReader(const Path& folder) : folder_(folder, O_RDONLY | O_DIRECTORY) {}
  bool Next(FolderEntry& entry);

 private:
  File folder_;
  alignas(dirent64) char buffer_[4096] = {};
  size_t at_ = 0;
  size_t size_ = 0;
};

}  // namespace vramshim::recorder
