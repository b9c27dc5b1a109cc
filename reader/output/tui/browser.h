// The terminal browser: its views, its keys and what it wishes to have read. It does no I/O.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "reader/output/tui/content.h"
#include "reader/output/tui/list_view.h"
#include "reader/output/tui/timeline_view.h"

namespace vramshim::tui {

struct Page {
  Rows header;
  Panes body;
  Rows footer;
};

class Browser {
 public:
  Browser(const Look& look, std::optional<int> device, std::optional<Moment> moment)
      : look_(look), timeline_(device, moment) {}

  void Take(Content content) { content_ = std::move(content); }
  // Returns false to quit.
  bool Press(std::string_view pressed);
  Page Show(Extent extent);
  // Call after Show.
  Wish wish() const;

 private:
  enum class View : uint8_t { kOverview, kTimeline, kSegments, kSites, kRanks, kFindings, kJobs };
  static constexpr size_t kViewCount = 7;

  bool has_device() const { return content_.process && !content_.process->survey.devices.empty(); }
  bool shows_moment() const { return view_ == View::kSegments || view_ == View::kSites; }
  ListView& list() { return lists_[static_cast<size_t>(view_)]; }
  const Listing* CurrentListing() const;
  bool PressInView(std::string_view pressed);
  void Choose(const Item& item);

  Panes ShowBody(Extent extent);
  Panes ShowOverview(Extent extent);
  Row ShowTitle(size_t width) const;
  Row ShowTabs(size_t width) const;
  std::optional<Row> ShowWarning() const;
  Row ShowKeys(size_t width);

  Look look_;
  Content content_;
  Wish wish_;
  View view_ = View::kOverview;
  bool shows_help_ = false;
  Pager overview_, help_;
  TimelineView timeline_;
  std::array<ListView, kViewCount> lists_;
};

}  // namespace vramshim::tui
