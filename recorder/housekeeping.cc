#include "recorder/housekeeping.h"

#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstdio>

#include "recorder/headers.h"
#include "recorder/placement.h"
#include "recorder/process_files.h"
#include "recorder/process_summary.h"

namespace vramshim::recorder {
namespace {

bool MoveFile(const OurFile& found, const Path& target) {
  const uint64_t size = found.file.Size();
  File existing(target, O_WRONLY | O_NOFOLLOW);
  if (existing && found.header->type == format::FileType::kSealed) {
    // A copy that is longer is one that the files after it were being joined to.
    const uint64_t at = std::min(existing.Size(), size);
    return CopyBytes(found.file, at, existing, at, size - at) && existing.Close();
  }
  const Path unfinished = Path(target).Append(format::kUnfinishedSuffix);
  File copy(unfinished, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW);
  return copy && CopyBytes(found.file, 0, copy, 0, size) && copy.Close() &&
         std::rename(unfinished.c_str(), target.c_str()) == 0;
}

// A copy that fell behind still has files that the recorder has since trimmed.
void RemoveTrimmed(const Path& folder) {
  uint64_t oldest_kept = 0;
  ForEachFile(folder, [&](const OurFile& found) {
    if (found.header == nullptr || found.header->type != format::FileType::kSealed) return;
    if (const std::optional<BlockAt> last = FindLastBlock(found.file, found.file.Size())) {
      oldest_kept = std::max(oldest_kept, last->header.totals.oldest_segment);
    }
  });
  ForEachFile(folder, [&](const OurFile& found) {
    if (found.header == nullptr || found.header->segment < oldest_kept) unlink(found.path.c_str());
  });
}

}  // namespace

bool Collect(const Path& local_folder, const Path& folder) {
  const ProcessSummary summary = SummariseProcess(local_folder);
  if (summary.bytes == 0 || summary.running || !MakeFolders(folder, kFolderLevels)) return false;
  bool ok = true;
  ForEachFile(local_folder, [&](const OurFile& found) {
    if (found.header != nullptr) ok = ok && MoveFile(found, folder / found.name);
  });
  if (!ok) return false;
  RemoveTrimmed(folder);
  RemoveLocalFolder(local_folder);
  return true;
}

void RemoveLocalFolder(const Path& local_folder) {
  ForEachFile(local_folder, [&](const OurFile& found) { unlink(found.path.c_str()); });
  unlink((local_folder / kDestinationLink).c_str());
  rmdir(local_folder.c_str());
  rmdir(local_folder.Parent().c_str());
}

void CollectAbandoned(const Path& local_root) {
  ForEachFolder(local_root, [&](std::string_view job) {
    ForEachFolder(local_root / job, [&](std::string_view process) {
      const Path local_folder = local_root / job / process;
      char target[PATH_MAX];
      const ssize_t size =
          readlink((local_folder / kDestinationLink).c_str(), target, sizeof(target));
      if (size > 0) Collect(local_folder, Path({target, static_cast<size_t>(size)}));
    });
  });
}

}  // namespace vramshim::recorder
