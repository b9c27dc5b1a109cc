// A line on standard error for reads that take a while. Only a terminal gets it.
#pragma once

#include <chrono>
#include <functional>
#include <mutex>
#include <string_view>

namespace vramshim {

// Any thread may use it.
class Progress {
 public:
  Progress();
  ~Progress() { Clear(); }

  void Show(std::string_view task, double done);
  void Clear();
  // For when other output has the terminal.
  void Disable();

 private:
  std::mutex mutex_;
  std::chrono::steady_clock::time_point next_;
  bool enabled_;
  bool visible_ = false;
};

// For a verb that has the terminal to itself. While there is a sink, every Progress tells it
// instead of standard error, from whichever thread is reading. Set it while none is.
void SetProgressSink(std::function<void(std::string_view task, double done)> sink);

}  // namespace vramshim
