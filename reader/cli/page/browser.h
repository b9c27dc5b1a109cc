// Opens a link with a secret in it. Every user of a machine can read a command line, so the
// browser is given the path of a private file that leads on to the link.
#pragma once

#include <memory>
#include <string>

#include "reader/input/scratch_folder.h"

namespace vramshim::page {

class BrowserTab {
 public:
  // With $BROWSER, or else with xdg-open if there is a display. Otherwise it does nothing.
  explicit BrowserTab(const std::string& link);

 private:
  std::unique_ptr<ScratchFolder> folder_;
};

}  // namespace vramshim::page
