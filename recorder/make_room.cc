#include "recorder/make_room.h"

#include <sys/stat.h>

#include <cinttypes>
#include <cstdio>

#include "recorder/process_files.h"
#include "recorder/pruning.h"
#include "recorder/threads.h"

namespace vramshim::recorder {
namespace {

std::string_view LastName(const Path& path) { return path.c_str() + path.view().rfind('/') + 1; }

// A thousand ranks must not all walk a shared folder, but a folder that no other node sees needs
// one that does. So it falls to the lowest rank that runs there.
bool HasLowerRank(const Path& own_folder) {
  const uint32_t own = RankInName(LastName(own_folder)).value_or(0);
  if (own == 0) return false;
  // Files may reach this folder late. Once ours have, so have those of ranks that began earlier.
  constexpr int kTries = 20;
  for (int tries = 0; tries < kTries && SummariseProcess(own_folder).bytes == 0; ++tries) {
    Bell().Wait(0, 100 * kMillisecond);
  }
  const Path job_folder = own_folder.Parent();
  FolderReader reader(job_folder);
  for (FolderEntry entry{}; reader.Next(entry);) {
    if (entry.is_folder && RankInName(entry.name).value_or(own) < own &&
        SummariseProcess(job_folder / entry.name).running) {
      return true;
    }
  }
  return false;
}

// By names and sizes alone, so that no file is opened while there is room.
bool MayBeOver(const JobFolders& folders, uint64_t max_total) {
  uint64_t total = 0;
  folders.ForEach([&](std::string_view job) {
    if (total > max_total) return;
    const Path job_folder = folders.FolderOf(job);
    ForEachFolder(job_folder, [&](std::string_view process) {
      const Path folder = job_folder / process;
      FolderReader reader(folder);
      for (FolderEntry entry{}; reader.Next(entry);) {
        struct stat status = {};
        if (HasOurName(entry.name) && lstat((folder / entry.name).c_str(), &status) == 0) {
          total += status.st_size;
        }
      }
    });
  });
  return total > max_total;
}

class Removals {
 public:
  void Note(const char* job, const Run& run) {
    if (run.fate != Fate::kRemoved) return;
    ++count_;
    bytes_ += run.bytes;
    List& list = run.outcome >= Outcome::kKilled ? failed_ : others_;
    if (list.count++ >= kMostNamed) return;
    list.names.Append(list.count == 1 ? "" : ", ").Append(job);
    if (run.outcome == Outcome::kHealthy) return;
    list.names.Append(" (");
    for (const char& c : NameOf(run.outcome)) list.names.Append({c == '_' ? " " : &c, 1});
    list.names.Append(")");
  }

  void Describe(const Path& top, Path& news) const {
    if (count_ == 0) return;
    const bool is_small = bytes_ < (10 << 20);
    char text[96];
    std::snprintf(text, sizeof(text), "removed %" PRIu64 " old run%s (%" PRIu64 " %s) from ",
                  count_, count_ == 1 ? "" : "s",
                  (bytes_ >> (is_small ? 10 : 20)) + (bytes_ < 1024 ? 1 : 0),
                  is_small ? "KiB" : "MiB");
    news.Append(news.view().empty() ? "" : " Also ").Append(text).Append(top.view());
    news.Append(", which was past VRAMSHIM_MAX_TOTAL: ").Append(failed_.names.view());
    news.Append(failed_.count != 0 && others_.count != 0 ? ", " : "").Append(others_.names.view());
    const uint64_t rest =
        count_ - std::min(failed_.count, kMostNamed) - std::min(others_.count, kMostNamed);
    std::snprintf(text, sizeof(text), " and %" PRIu64 " more", rest);
    news.Append(rest == 0 ? "" : text).Append(".");
  }

 private:
  static constexpr uint64_t kMostNamed = 4;

  struct List {
    Path names;
    uint64_t count = 0;
  };

  List failed_;
  List others_;
  uint64_t count_ = 0;
  uint64_t bytes_ = 0;
};

}  // namespace

void MakeRoom(const Path& roots, const Path& own_folder, uint64_t max_total, Path& news) {
  const JobFolders folders(roots.view());
  const Path job_folder = own_folder.Parent();
  if (folders.FolderOf(LastName(job_folder)).view() != job_folder.view() ||
      HasLowerRank(own_folder) || !MayBeOver(folders, max_total)) {
    return;
  }
  Removals removals;
  Prune(folders, {.max_total = max_total,
                  .own_folder = own_folder,
                  .report = [](void* context, const char* job,
                               const Run& run) { static_cast<Removals*>(context)->Note(job, run); },
                  .context = &removals});
  removals.Describe(folders.top(), news);
}

}  // namespace vramshim::recorder
