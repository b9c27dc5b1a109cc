// DeepSpeed's workers inherit its variables on one node. On several they get only those in a file,
// which it reads in no other case.
#pragma once

#include <string>

#include "launcher/supervisor.h"

namespace vramshim::launch {

// If `command` is DeepSpeed's launcher, gives it such a file for as long as this lives: the lines
// of the user's own, and then what records.
class DeepSpeedFile {
 public:
  DeepSpeedFile(Child& command, const std::string& roll_path);
  DeepSpeedFile(const DeepSpeedFile&) = delete;
  DeepSpeedFile& operator=(const DeepSpeedFile&) = delete;
  ~DeepSpeedFile();

 private:
  std::string path_;
};

}  // namespace vramshim::launch
