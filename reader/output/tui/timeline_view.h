// The timeline, and the device and moment that it chooses for the other views.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

#include "reader/output/tui/content.h"

namespace vramshim::tui {

// Every method needs a content with a process that has a device.
class TimelineView {
 public:
  TimelineView(std::optional<int> device, std::optional<Moment> moment)
      : device_(device), moment_(moment) {}

  Rows Show(const Content& content, Extent extent, const Look& look);
  // The whole run in a few rows.
  Rows Sketch(const Content& content, Extent extent, const Look& look) const;

  // These return whether the key was of use. The first are the keys of any view of a moment.
  bool Jump(std::string_view pressed, const Content& content);
  bool Press(std::string_view pressed, const Content& content);

  // Until the user chooses: the last OOM, or else the peak, or of a live run the latest moment.
  Spot ChosenSpot(const Content& content) const;
  // The window to read in detail, if zooming has outrun what there is.
  const std::optional<std::pair<int64_t, int64_t>>& wanted_detail() const { return wanted_detail_; }

 private:
  const SurveyedDevice& ChosenDevice(const Content& content) const;
  int64_t CursorTime(const Content& content) const;
  Interval<int64_t> Window(const Content& content) const;
  StackedTimeline Visible(const Content& content);
  void Move(int columns, const Content& content);
  void Zoom(bool in, const Content& content);

  std::optional<int> device_;
  std::optional<Moment> moment_;
  std::optional<Interval<int64_t>> window_;
  std::optional<std::pair<int64_t, int64_t>> wanted_detail_;
  StackBy by_ = StackBy::kCategory;
  size_t columns_ = 70;
};

}  // namespace vramshim::tui
