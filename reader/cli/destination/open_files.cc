#include "reader/cli/destination/open_files.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "recorder/files.h"

namespace vramshim {
namespace {

namespace fs = std::filesystem;

std::vector<int> NumbersInFolder(const std::string& folder) {
  std::vector<int> numbers;
  recorder::FolderReader reader{recorder::Path(folder)};
  for (recorder::FolderEntry entry{}; reader.Next(entry);) {
    if (int number = 0; absl::SimpleAtoi(entry.name, &number)) numbers.push_back(number);
  }
  std::ranges::sort(numbers);
  return numbers;
}

}  // namespace

LinkEnd FollowLinks(const std::string& path) {
  constexpr int kMostLinks = 40;
  std::error_code error;
  const std::string own = fs::canonical("/proc/self", error).string() + "/";
  fs::path place = fs::absolute(path, error);
  for (int count = 0; count < kMostLinks; ++count) {
    const fs::path folder = fs::canonical(place.parent_path(), error);
    if (error) break;
    place = folder / place.filename();
    if (int number = 0; folder.native().starts_with("/proc/") && folder.filename() == "fd" &&
                        absl::SimpleAtoi(place.filename().native(), &number)) {
      return {place, true, folder.native().starts_with(own) ? std::optional(number) : std::nullopt};
    }
    const fs::path next = fs::read_symlink(place, error);
    if (error) break;
    place = folder / next;
  }
  return {place};
}

bool IsOpenAs(int descriptor, const struct stat& file) {
  struct stat status{};
  return fstat(descriptor, &status) == 0 && status.st_dev == file.st_dev &&
         status.st_ino == file.st_ino;
}

std::optional<int> FindOwnDescriptor(const struct stat& file) {
  for (const int descriptor : NumbersInFolder("/proc/self/fd")) {
    if (IsOpenAs(descriptor, file) && (fcntl(descriptor, F_GETFL) & O_ACCMODE) != O_RDONLY) {
      return descriptor;
    }
  }
  return std::nullopt;
}

std::optional<pid_t> FindWriter(const std::string& real_path) {
  for (const pid_t pid : NumbersInFolder("/proc")) {
    const std::string folder = absl::StrCat("/proc/", pid, "/fd/");
    for (const int descriptor : NumbersInFolder(folder)) {
      // Only names are compared, since to look at a file on a dead server would hang.
      const std::string link = absl::StrCat(folder, descriptor);
      std::error_code error;
      struct stat status{};
      if (fs::read_symlink(link, error) == real_path && lstat(link.c_str(), &status) == 0 &&
          (status.st_mode & S_IWUSR) != 0) {
        return pid;
      }
    }
  }
  return std::nullopt;
}

}  // namespace vramshim
