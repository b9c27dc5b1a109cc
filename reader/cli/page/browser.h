// Opens a link with a secret in it. Every user of a machine can read a command line, so the
// browser is given the path of a private file that leads on to the link.
#pragma once

#include <string>

namespace vramshim::page {

class BrowserTab {
 public:
  // With $BROWSER, or else with xdg-open if there is a display. Otherwise it does nothing.
  explicit BrowserTab(const std::string& link);
  BrowserTab(const BrowserTab&) = delete;
  BrowserTab& operator=(const BrowserTab&) = delete;
  // Removes the file.
  ~BrowserTab();

 private:
  std::string folder_;
};

}  // namespace vramshim::page
