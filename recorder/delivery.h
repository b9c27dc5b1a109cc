#pragma once

#include <cstdint>
#include <utility>

#include "recorder/destination.h"
#include "recorder/files.h"
#include "recorder/threads.h"

namespace vramshim::recorder {

// Appends a spool's blocks to the destination's files. Each of the spool's many small files opens
// with a checkpoint, which is copied only where the destination starts a file.
class Delivery {
 public:
  // Rings `progress` as it gets on.
  Delivery(const Path& spool, Destination& destination, Bell& progress)
      : spool_(spool), destination_(destination), progress_(progress) {}

  // Goes on from wherever the destination ends. A failure leaves the cause in errno.
  bool CatchUp();

  // After the destination has lost blocks.
  void ForgetPlace() { file_ = {}; }

 private:
  bool CopyFiles();
  bool CopyFile(uint64_t segment);

  const Path& spool_;
  Destination& destination_;
  Bell& progress_;
  std::pair<uint64_t, uint64_t> file_;  // The first segment and the inode of the last one read.
  uint64_t offset_ = 0;
};

}  // namespace vramshim::recorder
