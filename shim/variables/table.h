// Items in the order of their arrival, which can also be found by a key. Off the job's heap.
#pragma once

#include <bit>
#include <cstdint>

#include "recorder/hash.h"
#include "recorder/hash_index.h"
#include "recorder/pages.h"

namespace vramshim::shim::variables {

// An item has a 64-bit `key`. Numbers count from 1, and 0 stands for none, or for no memory.
// Adding may move the items.
template <typename Item>
class Table {
 public:
  using Key = decltype(Item::key);

  uint32_t Find(Key key) {
    const recorder::HashIndex::Slot* const slot = SlotOf(key);
    return slot == nullptr ? 0 : slot->value;
  }

  // The number of the item with that key, which is this one unless there was one before.
  uint32_t Insert(const Item& item) {
    recorder::HashIndex::Slot* const slot = SlotOf(item.key);
    if (slot == nullptr) return 0;
    if (slot->value != 0) return slot->value;
    const uint32_t number = Append(item);
    if (number != 0) index_.Fill(slot, HashOf(item.key), number);
    return number;
  }

  // One that Find will not find.
  uint32_t Append(const Item& item) { return items_.Push(item) ? size() : 0; }

  uint32_t size() const { return items_.size(); }
  Item& operator[](uint32_t number) const { return items_[number - 1]; }

 private:
  static uint32_t HashOf(Key key) { return HashMix(1, std::bit_cast<uint64_t>(key)); }
  recorder::HashIndex::Slot* SlotOf(Key key) {
    return index_.Find(HashOf(key), [&](uint32_t number) { return (*this)[number].key == key; });
  }

  recorder::Pages<Item> items_;
  recorder::HashIndex index_;
};

template <typename Key>
class Set {
 public:
  // Whether it is new.
  bool Add(Key key) {
    const uint32_t before = table_.size();
    return table_.Insert({key}) > before;
  }
  bool Has(Key key) { return table_.Find(key) != 0; }

 private:
  struct Item {
    Key key;
  };
  Table<Item> table_;
};

}  // namespace vramshim::shim::variables
