#include "recorder/housekeeping.h"

#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstdio>

#include "recorder/headers.h"
#include "recorder/identity.h"
#include "recorder/pages.h"
#include "recorder/placement.h"
#include "recorder/record.h"
#include "recorder/witness.h"

namespace vramshim::recorder {
namespace {

struct OurFile {
  const Path& path;
  std::string_view name;
  const File& file;
  const format::FileHeader* header;  // Null in a file that was never finished.
};

bool HasOurName(std::string_view name) {
  if (name.ends_with(format::kUnfinishedSuffix))
    name.remove_suffix(sizeof(format::kUnfinishedSuffix) - 1);
  const size_t digits = name.find_first_not_of("0123456789");
  if (digits == std::string_view::npos || digits < 10) return false;
  name.remove_prefix(digits);
  return name == format::kSealedSuffix || name == format::kLiveSuffix;
}

template <typename Visit>
void ForEachFile(const Path& folder, Visit visit) {
  FolderReader reader(folder);
  for (FolderEntry entry{}; reader.Next(entry);) {
    if (!entry.is_file || !HasOurName(entry.name)) continue;
    const Path path = folder / entry.name;
    const File file(path, O_RDONLY | O_NOFOLLOW);
    format::FileHeader header;
    if (entry.name.ends_with(format::kUnfinishedSuffix)) {
      visit(OurFile{path, entry.name, file, nullptr});
    } else if (ReadFileHeader(file, header) == HeaderState::kGood) {
      visit(OurFile{path, entry.name, file, &header});
    }
  }
}

template <typename Visit>
void ForEachFolder(const Path& parent, Visit visit) {
  FolderReader reader(parent);
  for (FolderEntry entry{}; reader.Next(entry);) {
    if (entry.is_folder) visit(entry.name);
  }
}

JobSummary SummariseJob(const Path& folder) {
  JobSummary job;
  ForEachFolder(folder, [&](std::string_view name) {
    const JobSummary process = SummariseProcess(folder / name);
    job.bytes += process.bytes;
    job.last_active_unix_ns = std::max(job.last_active_unix_ns, process.last_active_unix_ns);
    job.running |= process.running;
    job.failed |= process.failed;
  });
  return job;
}

void RemoveWitnessFiles(const Path& folder) {
  FolderReader reader(folder);
  for (FolderEntry entry{}; reader.Next(entry);) {
    if (!entry.is_file || !entry.name.ends_with(witness::kSuffix)) continue;
    const Path path = folder / entry.name;
    char head[witness::kFirstLine.size()];
    if (File(path, O_RDONLY | O_NOFOLLOW).Read(head, sizeof(head), 0) &&
        std::string_view(head, sizeof(head)) == witness::kFirstLine) {
      unlink(path.c_str());
    }
  }
}

bool RemoveJob(const Path& folder) {
  bool ok = true;
  ForEachFolder(folder, [&](std::string_view name) {
    const Path process = folder / name;
    const JobSummary summary = SummariseProcess(process);
    if (summary.bytes == 0 || summary.running) return;
    ForEachFile(process, [&](const OurFile& found) { ok &= unlink(found.path.c_str()) == 0; });
    rmdir(process.c_str());
  });
  if (ok) RemoveWitnessFiles(folder);
  rmdir(folder.c_str());
  return ok;
}

struct PrunedJob {
  char name[NAME_MAX + 1];
  JobSummary summary;
  Fate fate;
};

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

JobSummary SummariseProcess(const Path& folder) {
  uint64_t bytes = 0;
  format::FileHeader process = {};
  format::Totals totals = {};
  ForEachFile(folder, [&](const OurFile& found) {
    const uint64_t size = found.file.Size();
    bytes += size;
    if (found.header == nullptr) return;
    process = *found.header;
    format::LiveStatus status = {};
    if (process.type == format::FileType::kLive) {
      found.file.Read(&status, sizeof(status), format::kLiveStatusOffset);
    } else if (const std::optional<BlockAt> last = FindLastBlock(found.file, size)) {
      const format::Totals& latest = last->header.totals;
      status = {latest.heartbeat_unix_ns, 0, latest.ending};
      totals.failures = std::max(totals.failures, latest.failures);
    }
    format::AddToTotals(status, totals);
  });
  if (process.magic == 0) return {};
  const uint64_t last_active = std::max(totals.heartbeat_unix_ns, process.start_unix_ns);
  const bool ended = totals.ending.kind != format::EndKind::kNone;
  // One that has given its exit status may still be joining its files.
  const bool running = (!ended || IsOnThisHost(process)) && IsRunning(process, last_active);
  return {bytes, last_active, running,
          totals.failures != 0 || totals.ending.exit_code != 0 || (!ended && !running)};
}

void Prune(const Path& root, const PruneOptions& options) {
  Pages<PrunedJob> jobs;
  uint64_t total = 0;
  bool listed_all = true;
  ForEachFolder(root, [&](std::string_view name) {
    const Path folder = root / name;
    PrunedJob job = {.summary = SummariseJob(folder), .fate = Fate::kKept};
    if (job.summary.bytes == 0) return;
    std::copy_n(name.data(), std::min<size_t>(name.size(), NAME_MAX), job.name);
    if (job.summary.running ||
        (options.spared_job != nullptr && options.spared_job->view() == folder.view())) {
      job.fate = Fate::kKeptRunning;
    }
    total += job.summary.bytes;
    listed_all &= jobs.Push(job);
  });
  if (!listed_all) return;
  std::ranges::sort(jobs, {}, [](const PrunedJob& job) { return job.summary.last_active_unix_ns; });
  for (size_t index = jobs.size(); index-- > 0;) {
    if (jobs[index].fate != Fate::kKept || !jobs[index].summary.failed) continue;
    jobs[index].fate = Fate::kKeptNewestFailure;
    break;
  }
  for (const bool failed : {false, true}) {
    for (PrunedJob& job : jobs) {
      if (total <= options.max_total) break;
      if (job.fate != Fate::kKept || job.summary.failed != failed) continue;
      const bool removed = options.dry_run || RemoveJob(root / job.name);
      job.fate = removed ? Fate::kRemoved : Fate::kNotRemovable;
      if (removed) total -= job.summary.bytes;
    }
  }
  if (options.report == nullptr) return;
  for (const PrunedJob& job : jobs)
    options.report(options.context, job.name, job.summary, job.fate);
}

bool Collect(const Path& local_folder, const Path& folder) {
  const JobSummary summary = SummariseProcess(local_folder);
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
