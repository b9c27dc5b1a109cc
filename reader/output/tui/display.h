// Lays a page out with FTXUI, and finds the least that must be sent to show it.
#pragma once

#include <string>
#include <vector>

#include "reader/output/tui/browser.h"

namespace vramshim::tui {

// From the locale's variables, NO_COLOR, TERM, COLORTERM and COLORFGBG.
Look LookOfTerminal();

class Display {
 public:
  explicit Display(const Look& look) : look_(look) {}

  // The bytes that redraw the rows that have changed, so that a slow link stays responsive.
  std::string Update(const Page& page, Extent extent);
  // For when the screen may no longer show what it was sent.
  void Forget() { lines_.clear(); }

 private:
  Look look_;
  Extent extent_;
  std::vector<std::string> lines_;
};

}  // namespace vramshim::tui
