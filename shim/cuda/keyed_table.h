// A hash table that stays off the job's heap.
#pragma once

#include <cstdint>

#include "recorder/hash.h"
#include "recorder/hash_index.h"
#include "recorder/pages.h"
#include "shim/cuda/gaps.h"

namespace vramshim::shim::cuda {

template <typename Value>
struct Keyed {
  uint64_t key;
  Value value;
};

template <typename Value>
using KeyedList = recorder::Pages<Keyed<Value>>;

// Put and Erase move entries. If the host runs out of memory, the recording says so.
template <typename Value>
class KeyedTable {
 public:
  Value* Find(uint64_t key) {
    const Slot* const slot = SlotOf(key);
    return slot == nullptr || slot->value == 0 ? nullptr : &entries_[slot->value - 1].value;
  }

  void Put(uint64_t key, const Value& value) {
    Erase(key);
    Slot* const slot = SlotOf(key);
    if (slot != nullptr && entries_.Push({key, value})) {
      index_.Fill(slot, Hash(key), entries_.size());
    } else {
      WriteGap(Gap::kTableFull);
    }
  }

  void Erase(uint64_t key) {
    Slot* const slot = SlotOf(key);
    if (slot == nullptr || slot->value == 0) return;
    const uint32_t hole = slot->value;
    index_.Erase(slot);
    const Keyed<Value> last = entries_[entries_.size() - 1];
    if (last.key != key) {
      SlotOf(last.key)->value = hole;
      entries_[hole - 1] = last;
    }
    entries_.Truncate(entries_.size() - 1);
  }

  const KeyedList<Value>& entries() const { return entries_; }

 private:
  using Slot = recorder::HashIndex::Slot;

  static uint32_t Hash(uint64_t key) { return HashMix(0, key); }

  Slot* SlotOf(uint64_t key) {
    Slot* const slot =
        index_.Find(Hash(key), [&](uint32_t number) { return entries_[number - 1].key == key; });
    if (slot == nullptr) WriteGap(Gap::kTableFull);
    return slot;
  }

  KeyedList<Value> entries_;
  recorder::HashIndex index_;  // Positions in `entries_`, from 1.
};

}  // namespace vramshim::shim::cuda
