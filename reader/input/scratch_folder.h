#pragma once

#include <sys/types.h>

#include <memory>
#include <string>

#include "absl/status/status.h"

namespace vramshim {

// TMPDIR, or /tmp.
std::string TemporaryRoot();

// A new, private folder. It goes when this does, or when the program dies in any way.
class ScratchFolder {
 public:
  // Null, with the cause in errno, if it cannot be made.
  static std::unique_ptr<ScratchFolder> Make(const std::string& parent = TemporaryRoot());
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  const std::string& path() const { return path_; }

 private:
  explicit ScratchFolder(std::string path);

  std::string path_;
  pid_t janitor_ = 0;
  int lifeline_ = -1;
};

// For a failure, with its cause in errno, to write a bundle's files under TemporaryRoot().
absl::Status CannotWriteScratch();

}  // namespace vramshim
