// Finds out where a command's processes recorded.
#pragma once

#include <set>
#include <string>
#include <vector>

namespace vramshim::launch {

struct RecordedJob {
  std::string folder;
  std::vector<std::string> answered;  // The folders of the processes that told this node.
  // Every process's folder that is new since the start, from whichever node.
  std::vector<std::string> added;
  bool had_others = false;
};

// Make it before the command starts.
class Roll {
 public:
  Roll();
  Roll(const Roll&) = delete;
  Roll& operator=(const Roll&) = delete;
  ~Roll();

  // For witness::kRollVariable, and its last component.
  const std::string& path() const { return path_; }
  std::string name() const { return path_.substr(path_.rfind('/') + 1); }

  // In order of their first process.
  std::vector<RecordedJob> Jobs() const;

 private:
  std::string path_;
  std::string expected_job_;  // Its folder, if the scheduler or the user has named the job.
  std::set<std::string> earlier_;
};

std::string LocalRootOf(const RecordedJob& job);

}  // namespace vramshim::launch
