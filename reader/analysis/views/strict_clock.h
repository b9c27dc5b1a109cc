// A source whose events all have times of their own, so that a time names one state exactly.
#pragma once

#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "reader/input/source.h"

namespace vramshim {

// An event that is not later than the one before it moves to a nanosecond after that.
class StrictClock : public Source {
 public:
  // Its streams end with a Cancelled error once `is_unwanted`, if given, returns true.
  explicit StrictClock(Source& source, std::function<bool()> is_unwanted = nullptr)
      : source_(source), is_unwanted_(std::move(is_unwanted)) {}

  const ProcessInfo& info() const override { return source_.info(); }
  std::unique_ptr<EventStream> Open(Symbols& symbols) override;
  const std::vector<Damage>& damage() const override { return source_.damage(); }

 private:
  Source& source_;
  std::function<bool()> is_unwanted_;
};

}  // namespace vramshim
