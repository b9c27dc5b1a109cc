// A checkpoint keeps the blocks that survive, so in it a full queue, or a list that is cleared
// after each epoch, looks just like a leak. This keeps what tells them apart, for each stack:
//
//     a leak     made its 80th survivor when it had never held more than 80: a surplus of 0
//     a list     made its 80th survivor when it had once held 345: a surplus of 265
#pragma once

#include <cstdint>

#include "recorder/format.h"
#include "recorder/hash_index.h"
#include "recorder/pages.h"
#include "recorder/record_kinds.h"

namespace vramshim::recorder {

class SitePasts {
 public:
  struct Site {
    format::Id stack;
    uint8_t device;
    uint64_t blocks;   // Open now.
    uint64_t counted;  // Of those, by CountSurvivor.
    format::SitePast past;
  };

  static bool Follows(format::Space space) {
    return space == format::Space::kBlocks || space == format::Space::kDriver;
  }

  // Returns the most blocks that its stack has ever held, this one included.
  uint64_t Open(const format::RecordHeader& opener);
  void Close(const format::RecordHeader& opener);
  // Call for every open block, oldest first, with what Open returned for it.
  void CountSurvivor(const format::RecordHeader& opener, uint64_t most_then);

  void KeepForOom();
  bool has_failed() const { return has_failed_; }

  // Forgets the stacks that hold nothing, apart from those that asked for the most.
  void ForgetIdle();

  const Pages<Site>& sites() const { return sites_; }
  const Pages<Site>& at_oom() const { return at_oom_; }

 private:
  Site* FindOrAdd(format::Id stack, uint8_t device, format::Space space);
  Site* SiteOf(const format::RecordHeader& opener) {
    return FindOrAdd(opener.stack, opener.shape.device, opener.shape.space());
  }

  Pages<Site> sites_;
  HashIndex index_;
  Pages<Site> at_oom_;
  bool has_failed_ = false;
};

}  // namespace vramshim::recorder
