#include "launcher/roll.h"

#include <unistd.h>

#include <algorithm>
#include <cinttypes>
#include <cstdio>

#include "common/folders.h"
#include "common/job.h"
#include "common/probe/lines.h"
#include "recorder/threads.h"
#include "recorder/witness.h"

namespace vramshim::launch {
namespace {

using recorder::Path;

std::set<std::string> Subfolders(const std::string& folder) {
  std::set<std::string> found;
  recorder::FolderReader reader{Path(folder)};
  for (recorder::FolderEntry entry{}; reader.Next(entry);) {
    if (entry.is_folder) found.insert(folder + "/" + std::string(entry.name));
  }
  return found;
}

Path StartingFolder() {
  char folder[PATH_MAX];
  return Path(getcwd(folder, sizeof(folder)) == nullptr ? "" : folder);
}

}  // namespace

Roll::Roll() {
  char name[64];
  std::snprintf(name, sizeof(name), "/vramshim-run-%d-%" PRIx64, getpid(), recorder::UnixTimeNs());
  // Containers share /tmp more often than TMPDIR. If none can be written, the name still serves.
  for (const std::string_view folder : {{"/tmp"}, shim::Variable("TMPDIR"), {"/dev/shm"}}) {
    if (!folder.starts_with('/')) continue;
    path_ = std::string(folder) + name;
    if (recorder::File(Path(path_), O_WRONLY | O_CREAT | O_EXCL)) break;
  }
  if (const shim::Text job = shim::GivenJobName(); !job.view().empty()) {
    shim::Text folder;
    shim::AppendFileName(folder, job.view());
    expected_job_ =
        (shim::RecordingRoot(StartingFolder().view(), folder.view()) / folder.view()).view();
    earlier_ = Subfolders(expected_job_);
  }
}

Roll::~Roll() {
  // A vramshim-run further out wants to know too.
  const recorder::File outer(Path(shim::Variable(witness::kRollVariable)),
                             O_WRONLY | O_APPEND | O_NOFOLLOW | O_NONBLOCK);
  probe::Lines entries(path_.c_str(), '\0');
  for (std::string_view entry; outer && entries.Next(entry);) {
    if (write(outer.descriptor(), entry.data(), entry.size() + 1) < 0) break;
  }
  unlink(path_.c_str());
}

std::vector<RecordedJob> Roll::Jobs() const {
  std::vector<RecordedJob> jobs;
  const auto job_at = [&](std::string_view folder) -> RecordedJob& {
    const auto known = std::ranges::find(jobs, folder, &RecordedJob::folder);
    return known != jobs.end() ? *known : jobs.emplace_back(std::string(folder));
  };
  probe::Lines entries(path_.c_str(), '\0');
  for (std::string_view entry; entries.Next(entry);) {
    job_at(entry.substr(0, entry.rfind('/'))).answered.emplace_back(entry);
  }
  if (!expected_job_.empty()) job_at(expected_job_);
  for (RecordedJob& job : jobs) {
    for (const std::string& process : Subfolders(job.folder)) {
      if (earlier_.contains(process)) {
        job.had_others = true;
      } else {
        job.added.push_back(process);
      }
    }
  }
  std::erase_if(jobs, [](const auto& job) { return job.answered.empty() && job.added.empty(); });
  return jobs;
}

std::string LocalRootOf(const RecordedJob& job) {
  const std::string name = job.folder.substr(job.folder.rfind('/') + 1);
  return std::string(shim::LocalRoot(StartingFolder().view(), name).view());
}

}  // namespace vramshim::launch
