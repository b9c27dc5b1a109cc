// Where the jobs' folders are, when each job may have a root of its own.
#pragma once

#include <string_view>

#include "recorder/files.h"

namespace vramshim::recorder {

// In a pattern of roots, this stands for the job's name, as %j does in VRAMSHIM_DIR.
inline constexpr std::string_view kJobMark = "\x01";

class JobFolders {
 public:
  explicit JobFolders(std::string_view pattern);

  // The lowest folder that holds them all.
  const Path& top() const { return top_; }
  Path FolderOf(std::string_view job) const;

  // Calls visit(job) for each folder that lies exactly where that job's would.
  template <typename Visit>
  void ForEach(Visit visit) const {
    FolderReader reader(top_);
    for (FolderEntry entry{}; reader.Next(entry);) {
      const std::string_view job = entry.is_folder ? JobWithin(entry.name) : std::string_view();
      if (!job.empty()) visit(job);
    }
  }

  // Removes the job's folder and those above it that serve no other job, as far as they are empty.
  void RemoveIfEmpty(std::string_view job) const;

 private:
  std::string_view JobWithin(std::string_view entry) const;

  Path top_;
  Path below_;  // From there to a job's folder, with marks.
};

}  // namespace vramshim::recorder
