// A listing to move through and filter, with the detail of the chosen item.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "reader/output/tui/content.h"

namespace vramshim::tui {

// Rows of which a screenful shows.
class Pager {
 public:
  Rows Show(const Rows& rows, size_t height);
  bool Press(std::string_view pressed);
  void Rewind() { top_ = 0; }
  bool has_more() const { return top_ < last_top_; }

 private:
  size_t top_ = 0;
  size_t last_top_ = 0;
  size_t page_ = 1;
};

class ListView {
 public:
  Panes Show(const Listing& listing, Extent extent, const Look& look);
  // Returns whether the key was of use.
  bool Press(std::string_view pressed, const Listing& listing);

  const Item* Chosen(const Listing& listing) const;  // Null if the filter leaves none.
  void Expand() { expanded_ = true, pager_.Rewind(); }
  void ToggleScale() { own_scales_ = !own_scales_; }
  bool expanded() const { return expanded_; }
  bool is_typing() const { return is_typing_; }
  const std::string& filter() const { return filter_; }

 private:
  std::vector<const Item*> Matches(const Listing& listing) const;
  size_t PlaceAmong(const std::vector<const Item*>& items, const Listing& listing) const;
  void Type(std::string_view pressed);

  std::string chosen_;       // A key, so that it outlasts a new reading.
  size_t chosen_place_ = 0;  // Decides between items with the same key.
  std::string filter_;
  size_t top_ = 0;
  size_t page_ = 1;
  bool is_typing_ = false;
  bool expanded_ = false;
  bool own_scales_ = false;
  Pager pager_;
};

// Entries side by side, on as many rows as they need.
Rows Flow(const Rows& entries, size_t width);

}  // namespace vramshim::tui
