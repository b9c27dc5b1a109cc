#pragma once

#include <sys/types.h>

#include <memory>
#include <string>

#include "absl/status/statusor.h"

namespace vramshim {

// A private folder under TMPDIR. It goes when this does, or when the program dies in any way.
class ScratchFolder {
 public:
  static absl::StatusOr<std::unique_ptr<ScratchFolder>> Make();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  const std::string& path() const { return path_; }  // Absolute.

 private:
  explicit ScratchFolder(std::string path);

  std::string path_;
  pid_t janitor_ = 0;
  int lifeline_ = -1;
};

// For a failure, with its cause in errno, to write in such a folder.
absl::Status CannotWriteScratch();

}  // namespace vramshim
