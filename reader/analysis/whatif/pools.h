// When a device's private pools were let go of, after which their cache can be released.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "reader/analysis/whatif/conditions.h"

namespace vramshim::whatif {

// A pool ends when its uses do, unless a MemPool object holds it too. That hold is not recorded. It
// shows in requests made outside of a graph capture, or in one release more than there were uses.
class PoolSurvey {
 public:
  void NoteUse(uint64_t pool) { ++pools_[pool].uses; }
  void NoteOwner(uint64_t pool) { pools_[pool].has_owner = true; }

  void NoteRelease(Position position, uint64_t id) {
    Pool& pool = pools_[id];
    if (--pool.uses == 0) pool.unused_from.push_back(position);
    if (pool.uses >= 0) return;
    pool.has_owner = true;
    pool.disowned_at = position;
  }

  void Finish(std::vector<Change>& changes) const {
    for (const auto& [id, pool] : pools_) {
      const auto end = [&](Position position) {
        changes.push_back({position, Change::Kind::kPoolEnded, static_cast<int64_t>(id)});
      };
      if (pool.disowned_at != 0) end(pool.disowned_at);
      if (pool.has_owner) continue;
      for (const Position position : pool.unused_from) end(position);
    }
  }

 private:
  struct Pool {
    int64_t uses = 0;
    bool has_owner = false;
    Position disowned_at = 0;
    std::vector<Position> unused_from;
  };
  std::map<uint64_t, Pool> pools_;
};

}  // namespace vramshim::whatif
