#include "recorder/job_folders.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

namespace vramshim::recorder {
namespace {

Path WithJob(std::string_view pattern, std::string_view job) {
  Path path;
  for (const char& c : pattern) path.Append(c == kJobMark[0] ? job : std::string_view(&c, 1));
  return path;
}

// The one that keeps a folder of recordings out of Git, if it is all that is left there.
void RemoveLoneIgnoreFile(const Path& folder) {
  constexpr std::string_view kName = ".gitignore";
  FolderReader reader(folder);
  for (FolderEntry entry{}; reader.Next(entry);) {
    if (entry.name != kName || !entry.is_file) return;
  }
  char bytes[256];
  const std::string_view text(
      bytes, File(folder / kName, O_RDONLY | O_NOFOLLOW).ReadSome(bytes, sizeof(bytes), 0));
  const bool is_ours = text.starts_with('#') && text.find("vramshim") < text.find('\n') &&
                       text.ends_with("\n*\n") && std::ranges::count(text, '\n') == 2;
  if (is_ours) unlink((folder / kName).c_str());
}

}  // namespace

JobFolders::JobFolders(std::string_view pattern) {
  const Path whole = Path(pattern) / kJobMark;
  std::string_view below = whole.view();
  const size_t slash = below.rfind('/', below.find(kJobMark));
  if (slash == std::string_view::npos) {
    top_ = Path(".");
  } else {
    top_ = Path({below.data(), std::max<size_t>(slash, 1)});
    below.remove_prefix(slash + 1);
  }
  below_ = Path(below);
}

Path JobFolders::FolderOf(std::string_view job) const {
  return Path(top_)
      .Append(top_.view() == "/" ? "" : "/")
      .Append(WithJob(below_.view(), job).view());
}

std::string_view JobFolders::JobWithin(std::string_view entry) const {
  if (below_.view() == kJobMark) return entry;
  const std::string_view level(below_.c_str(), below_.view().find('/'));
  const auto marks = static_cast<size_t>(std::ranges::count(level, kJobMark[0]));
  const size_t fixed = level.size() - marks;
  if (marks == 0 || entry.size() <= fixed) return {};
  const std::string_view job(entry.data() + level.find(kJobMark), (entry.size() - fixed) / marks);
  struct stat status = {};
  const bool is_there = WithJob(level, job).view() == entry &&
                        lstat(FolderOf(job).c_str(), &status) == 0 && S_ISDIR(status.st_mode);
  return is_there ? job : std::string_view();
}

void JobFolders::RemoveIfEmpty(std::string_view job) const {
  Path folder = FolderOf(job);
  for (auto levels = std::ranges::count(below_.view(), '/'); levels >= 0; --levels) {
    RemoveLoneIgnoreFile(folder);
    if (rmdir(folder.c_str()) != 0) return;
    folder = folder.Parent();
  }
}

}  // namespace vramshim::recorder
