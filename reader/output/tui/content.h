// What passes between the browser and the thread that reads for it. All of it is plain data that
// points at nothing of the reader's, so the browser never waits for that thread.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "reader/analysis/moments/moment.h"
#include "reader/analysis/views/stacked_timeline.h"
#include "reader/output/tui/row.h"

namespace vramshim::tui {

struct Stripe {
  uint64_t bytes = 0;
  std::optional<Paint> paint;  // None for a hole.
};

struct Item {
  std::string key;  // The same from one reading to the next.
  Row cells;        // One for each column but the strip's.
  std::vector<Stripe> strip;
  Rows detail;
  std::optional<int> rank;
};

struct ListColumn {
  enum class Kind : uint8_t { kFigure, kWord, kText, kStrip };  // The last two share what is left.
  std::string title;
  Kind kind = Kind::kFigure;
};

struct Listing {
  Rows intro;
  std::vector<ListColumn> columns;
  std::vector<Item> fixed_items;  // Shown above the items, and never scrolled away.
  std::vector<Item> items;
  uint64_t strip_bytes = 0;  // What a full strip stands for. Zero gives each its own scale.
  Rows legend;
  std::string first_choice;  // A key.
};

struct JobContent {
  std::string id;
  bool runs = false;
  Rows verdict, report;
  Listing ranks, findings, jobs;
};

struct ProcessContent {
  std::string key;
  std::string name;
  bool runs = false;
  TimelineSurvey survey;  // Without its categories.
  StackedTimeline whole;
};

enum class Grouping : uint8_t { kLine, kStack, kCategory, kModule, kTensor, kPhase, kVariable };
inline constexpr size_t kGroupingCount = 7;

struct Spot {
  int device = 0;
  Moment::Kind kind = Moment::Kind::kEnd;
  uint64_t number = 0;

  friend bool operator==(const Spot&, const Spot&) = default;
};

struct MomentContent {
  Spot place;
  Grouping grouping = Grouping::kLine;
  Listing segments, sites;
};

// What the browser would like to show.
struct Wish {
  std::string job;      // Empty for the one that the arguments choose.
  std::string process;  // A key. Empty for the one that the verdict is about.
  std::optional<std::pair<int64_t, int64_t>> detail_ns;
  std::optional<Spot> place;
  Grouping grouping = Grouping::kLine;
  uint64_t rereads = 0;  // Each that is asked for adds one.
  bool follows = true;

  friend bool operator==(const Wish&, const Wish&) = default;
};

// What there is to show. Each part is null until it has been read.
struct Content {
  std::shared_ptr<const JobContent> job;
  std::shared_ptr<const ProcessContent> process;
  std::shared_ptr<const StackedTimeline> detail;
  std::shared_ptr<const MomentContent> moment;
  std::string task;  // What is being read, if anything that the user waits for.
  double done = 0;
  std::string pulse;  // The latest figures of a live run that takes long to read.
  std::string error;  // Of the latest reading. Without a job, nothing more will come.
};

inline constexpr size_t kFineBuckets = 4096;

}  // namespace vramshim::tui
