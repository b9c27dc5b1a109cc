// The job's walks over its own variables, and what they say of each block.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "reader/analysis/program/variable.h"
#include "reader/model/model.h"

namespace vramshim {

// What holds one block. The text lasts as long as the Symbols.
struct BlockHold {
  Hold hold = Hold::kUnknown;
  std::string_view path, shape, dtype, other_path;
  uint8_t traits = 0;  // Of format::TensorTraits.
};

struct Walk {
  Position began = 0;
  Mark mark;              // Of its end.
  uint64_t sequence = 0;  // The same.
  bool was_asked = false;
  Position failure = 0;  // The OOM whose traceback it started from, if any.
  bool is_complete = false;
  uint64_t objects = 0;
  int64_t duration_ns = 0;
  absl::flat_hash_map<Position, BlockHold> holds;    // By origin, for every block that was live.
  std::map<int, std::vector<Block>> blocks;          // Those blocks, by device.
  std::map<std::string_view, uint64_t> graph_nodes;  // By the path of the graphs' roots.
};

// Categories feeds it, and has it as walks().
class Walks {
 public:
  explicit Walks(const Symbols& symbols) : symbols_(symbols) {}

  // For an OOM, or a record of a walk, that the model has yet to apply.
  void Note(const Event& event, const Model& model);

  // The first and the latest few, in order.
  const std::vector<Walk>& all() const { return walks_; }
  // The first that ended at or after the moment, or else the last. Null if there is none.
  const Walk* Nearest(Position moment) const;

  // For a block that was live at the moment, such as a snapshot's or a failure's mark.position.
  BlockHold HoldOf(const Block& block, Position moment) const;
  // The same for many, added up. The largest come first, and waiting blocks are left out.
  std::vector<Variable> AddUp(std::span<const Block> blocks, Position moment) const;

  std::optional<format::TensorRole> RoleOf(const Block& block) const {
    if (roles_.empty()) return std::nullopt;
    const auto found = roles_.find(block.origin.position);
    return found == roles_.end() ? std::nullopt : std::optional(found->second);
  }

 private:
  void NoteHolder(const format::BlockHolder& fields, const Model& model);
  void End(const Event& event, const Model& model);

  const Symbols& symbols_;
  Position last_failure_ = 0;
  std::optional<Walk> open_;
  std::vector<Walk> walks_;
  absl::flat_hash_map<Position, format::TensorRole> roles_;  // By origin.
};

}  // namespace vramshim
