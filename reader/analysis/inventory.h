// What a set of files holds, and whether it is intact.
#pragma once

#include <string>
#include <vector>

#include "reader/analysis/coverage.h"
#include "reader/model/replay.h"

namespace vramshim {

struct RankList {
  std::vector<int> present;
  std::vector<int> missing;  // Of the largest world size that a process gives.
};

RankList ListRanks(const std::vector<const ProcessInfo*>& members);

struct Inventory {
  struct Entry {
    std::string id;
    RankList ranks;
    std::vector<Source*> processes;
    std::vector<size_t> attempts;  // For each process, the number of its attempt.
    size_t attempt_count = 1;
  };
  std::vector<Entry> jobs;  // Newest first.
  std::vector<Damage> unreadable;
};

struct VerifiedProcess {
  const ProcessInfo* info = nullptr;
  std::vector<Damage> damage;
  Coverage coverage;
};

VerifiedProcess Verify(const Reading& reading);

struct Verification {
  std::vector<VerifiedProcess> processes;
  std::vector<Damage> unreadable;

  bool intact() const;
};

}  // namespace vramshim
