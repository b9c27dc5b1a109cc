// Borrows the terminal, and gives it back as it was however the process ends or stops.
//
// This stands in for FTXUI's interactive loop, whose timers run even while nothing happens. Here
// an idle browser sleeps in one poll.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "reader/output/tui/row.h"

namespace vramshim::tui {

// Standard input and output. There can be only one at a time.
class Terminal {
 public:
  struct News {
    std::vector<std::string> keys;
    bool is_stale = false;  // It was resized, or someone else had it meanwhile.
    bool is_gone = false;
  };

  static absl::StatusOr<std::unique_ptr<Terminal>> Borrow();
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;
  ~Terminal();

  Extent extent() const;
  void Send(std::string_view bytes) const;
  News Wait();
  // Ends a Wait. Any thread may call it, also once the terminal is given back.
  static void Wake();

 private:
  Terminal() = default;

  std::string unread_;
};

}  // namespace vramshim::tui
