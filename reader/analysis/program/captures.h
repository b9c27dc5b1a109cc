// When the program was capturing a CUDA graph. Before 2.8, PyTorch does not say which pool an event
// is in. There, all that is asked for during a capture is taken to be in the pool last used, or if
// that is not known, in one for all captures.
#pragma once

#include <cstdint>
#include <vector>

#include "reader/input/event.h"
#include "reader/model/mark.h"

namespace vramshim {

class Captures {
 public:
  explicit Captures(const Symbols& symbols) : symbols_(symbols) {}

  // Takes any event, with the position that it gets.
  void Note(const Event& event, Position position) {
    if (event.kind == format::Kind::kDriverCall || event.kind == format::Kind::kAllocatorCall) {
      NoteCall(event, position);
    }
  }

  bool is_under_way() const { return depth_ != 0; }
  // For what is asked for now, or was at that position. Zero is the default pool.
  uint64_t PoolOf(uint64_t recorded) const {
    if (recorded != format::kUnknown) return recorded;
    return is_under_way() ? pool_ : 0;
  }
  uint64_t PoolOf(uint64_t recorded, Position position) const;

 private:
  struct Span {
    Position begin, end;
    uint64_t pool;
  };

  void NoteCall(const Event& event, Position position);

  const Symbols& symbols_;
  uint32_t depth_ = 0;
  uint64_t pool_ = uint64_t{1} << 63;
  std::vector<Span> spans_;
};

}  // namespace vramshim
