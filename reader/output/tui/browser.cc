#include "reader/output/tui/browser.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "reader/output/style/unicode.h"
#include "reader/output/tui/keys.h"

namespace vramshim::tui {
namespace {

constexpr std::string_view kViewNames[] = {"Overview", "Timeline", "Segments", "Sites",
                                           "Ranks",    "Findings", "Jobs"};
constexpr Extent kSmallestScreen = {40, 12};

std::string DescribeTask(const Content& content) {
  return absl::StrCat(content.task, " ", static_cast<int>(100 * std::clamp(content.done, 0.0, 1.0)),
                      "%");
}

Rows HelpRows() {
  constexpr std::pair<std::string_view, std::string_view> kKeys[] = {
      {"", "Everywhere"},
      {"1-7  Tab", "Choose a view"},
      {"r  Space", "Read again; stop or resume following a live run"},
      {"q  Ctrl-Z", "Quit; suspend"},
      {"", "Timeline, segments and sites, which share one moment"},
      {"p  o  e  m", "Go to the peak, the next OOM, the end, your next mark"},
      {"[  ]", "Go to the end of the step before, or of the next"},
      {"d", "Go to the process's next GPU"},
      {"b", "Change what is stacked, the segments' scale, or what is added up"},
      {"", "Timeline"},
      {"Left Right", "Move the cursor; h and l too, and H and L by ten columns"},
      {"+  -  0", "Zoom in, out, or to the whole run"},
      {"Enter", "See who held the memory at the cursor"},
      {"", "Lists"},
      {"Up Down", "Move; j, k, PgUp, PgDn, Home and End too"},
      {"/", "Filter by any text, or ranks by numbers such as 0,2-5"},
      {"Enter  Esc", "Open a rank, a job or the full detail; go back"}};
  Rows rows;
  for (const auto& [keys, meaning] : kKeys) {
    if (keys.empty() && !rows.empty()) rows.emplace_back();
    rows.push_back(keys.empty() ? Row{{meaning, Style::kBold}}
                                : Row{{"  "}, Sized({keys, Style::kCyan}, 12), {meaning}});
  }
  return rows;
}

}  // namespace

const Listing* Browser::CurrentListing() const {
  if (shows_moment() && content_.moment && has_device()) {
    return view_ == View::kSegments ? &content_.moment->segments : &content_.moment->sites;
  }
  if (!content_.job) return nullptr;
  if (view_ == View::kRanks) return &content_.job->ranks;
  if (view_ == View::kFindings) return &content_.job->findings;
  return view_ == View::kJobs ? &content_.job->jobs : nullptr;
}

Wish Browser::wish() const {
  Wish wish = wish_;
  if (!has_device()) return wish;
  if (view_ == View::kTimeline) wish.detail_ns = timeline_.wanted_detail();
  if (shows_moment()) wish.place = timeline_.ChosenSpot(content_);
  return wish;
}

void Browser::Choose(const Item& item) {
  if (view_ == View::kRanks) {
    wish_.process = item.key;
    view_ = View::kTimeline;
  } else if (view_ == View::kJobs) {
    view_ = View::kOverview;
    if (item.key == content_.job->id) return;
    wish_.job = item.key;
    wish_.process.clear();
    timeline_ = {std::nullopt, std::nullopt};
    lists_ = {};
    overview_.Rewind();
  } else {
    list().Expand();
  }
}

bool Browser::PressInView(std::string_view pressed) {
  const Listing* const listing = CurrentListing();
  if (listing != nullptr && list().Press(pressed, *listing)) return true;
  if (view_ == View::kOverview && overview_.Press(pressed)) return true;
  if (has_device() && view_ <= View::kSites && timeline_.Jump(pressed, content_)) return true;
  if (has_device() && view_ == View::kTimeline && timeline_.Press(pressed, content_)) return true;
  if (pressed == key::kEnter && view_ == View::kTimeline) {
    view_ = View::kSites;
  } else if (pressed == key::kEnter && listing != nullptr) {
    if (const Item* item = list().Chosen(*listing)) Choose(*item);
  } else if (pressed == "b" && view_ == View::kSegments) {
    list().ToggleScale();
  } else if (pressed == "b" && view_ == View::kSites) {
    wish_.grouping =
        static_cast<Grouping>((static_cast<size_t>(wish_.grouping) + 1) % kGroupingCount);
  } else {
    return false;
  }
  return true;
}

bool Browser::Press(std::string_view pressed) {
  if (shows_help_) {
    if (help_.Press(pressed)) return true;
    shows_help_ = false;
    if (pressed == "?" || pressed == key::kEscape || pressed == key::kEnter) return true;
  }
  if (PressInView(pressed)) return true;
  const auto place = static_cast<size_t>(view_);
  if (pressed.size() == 1 && pressed >= "1" && pressed <= "7")
    view_ = static_cast<View>(pressed[0] - '1');
  if (pressed == key::kTab) view_ = static_cast<View>((place + 1) % kViewCount);
  if (pressed == key::kBackTab) view_ = static_cast<View>((place + kViewCount - 1) % kViewCount);
  if (pressed == "?") shows_help_ = true;
  if (pressed == "r") ++wish_.rereads;
  if (pressed == " " && content_.job && content_.job->runs) wish_.follows = !wish_.follows;
  return pressed != "q";
}

Panes Browser::ShowOverview(Extent extent) {
  constexpr size_t kLeastSide = 50;
  constexpr size_t kAroundSketch = 6;
  const JobContent& job = *content_.job;
  const bool has_sketch = has_device() && content_.process->survey.end_ns > 0;
  const bool is_wide = extent.width >= TextWriter::kWidth + kLeastSide;
  Panes panes{job.verdict};
  if (has_sketch && is_wide) {
    panes.side_from = TextWriter::kWidth + 1;
    panes.side = timeline_.Sketch(
        content_,
        {extent.width - panes.side_from - 2, std::clamp<size_t>(extent.height, 12, 28) - 8}, look_);
  } else if (has_sketch) {
    const size_t room = extent.height - std::min(extent.height, job.verdict.size() + kAroundSketch);
    panes.main.emplace_back();
    Append(panes.main,
           timeline_.Sketch(content_, {extent.width, std::clamp<size_t>(room, 5, 10)}, look_));
  }
  Append(panes.main, job.report);
  panes.main = overview_.Show(panes.main, extent.height);
  return panes;
}

Panes Browser::ShowBody(Extent extent) {
  if (shows_help_) return {help_.Show(HelpRows(), extent.height)};
  if (const Listing* listing = CurrentListing()) return list().Show(*listing, extent, look_);
  if (content_.job && view_ == View::kOverview) return ShowOverview(extent);
  if (has_device() && view_ == View::kTimeline) return {timeline_.Show(content_, extent, look_)};
  if (content_.process && !has_device()) {
    return {{{{"No GPU memory was recorded for this process. The overview says why."}}}};
  }
  if (content_.task.empty()) return {};
  constexpr size_t kBarWidth = 30;
  Row bar = {{"  "}};
  for (size_t i = 0; i < kBarWidth; ++i) {
    const bool is_done = static_cast<double>(i) < content_.done * kBarWidth;
    Append(bar, is_done ? Run(look_.Glyph("━", "#"), Style::kCyan)
                        : Run(look_.Glyph("─", "-"), Style::kDim));
  }
  return {{{}, {{"  " + DescribeTask(content_)}}, bar}};
}

Row Browser::ShowTitle(size_t width) const {
  std::string state;
  if (!content_.task.empty()) {
    state = DescribeTask(content_);
  } else if (content_.job && content_.job->runs) {
    state = !wish_.follows
                ? "PAUSED"
                : absl::StrCat("LIVE", content_.pulse.empty() ? "" : " ", content_.pulse);
  }
  Run right(state.empty() ? "" : absl::StrCat(" ", state, " "), Style::kBold);
  right.text = ShortenMiddle(right.text, width / 2);
  Run name(" vramshim ", Style::kBold);
  const std::string subject = content_.process ? content_.process->name
                              : content_.job   ? "Job " + content_.job->id
                                               : "";
  Row row = {name, Sized({" " + subject}, width - Width(name.text) - Width(right.text)), right};
  for (Run& run : row) run.reversed = true;
  return row;
}

Row Browser::ShowTabs(size_t width) const {
  constexpr size_t kWithAllNames = 76;
  Row row;
  for (size_t i = 0; i < kViewCount; ++i) {
    const bool is_shown = i == static_cast<size_t>(view_) && !shows_help_;
    if (is_shown) {
      row.emplace_back(absl::StrCat("[", i + 1, " ", kViewNames[i], "]"), Style::kBold);
    } else {
      row.emplace_back(absl::StrCat(" ", i + 1, " "), Style::kCyan);
      if (width >= kWithAllNames) row.emplace_back(absl::StrCat(kViewNames[i], " "), Style::kDim);
    }
  }
  return row;
}

// What the text reports end with must show in every view.
std::optional<Row> Browser::ShowWarning() const {
  if (!content_.error.empty()) return Row{{content_.error, Style::kRed}};
  if (!content_.process) return std::nullopt;
  const Coverage& coverage = content_.process->survey.coverage;
  if (coverage.exact != false && coverage.caveats.empty()) return std::nullopt;
  const size_t count = coverage.caveats.size();
  return Row{{absl::StrCat(coverage.exact == false ? "Not exact. " : "",
                           count > 1 ? absl::StrCat("1 of ", count, " notes: ") : "",
                           count == 0 ? "" : coverage.caveats.front().text),
              Style::kYellow}};
}

Row Browser::ShowKeys(size_t width) {
  using Hint = std::pair<std::string_view, std::string_view>;
  const std::string_view vertical = look_.Glyph("↑↓", "j/k");
  if (list().is_typing()) {
    Run caret(" ");
    caret.reversed = true;
    return {{" Filter: ", Style::kCyan},
            {list().filter()},
            caret,
            {"  Enter keeps it, Esc drops it", Style::kDim}};
  }
  std::vector<Hint> hints = {
      {vertical, "move"}, {"Enter", view_ == View::kFindings ? "detail" : "open"}, {"/", "filter"}};
  if (shows_help_ || list().expanded()) {
    hints = {{vertical, "scroll"}, {"Esc", "back"}};
  } else if (view_ == View::kOverview) {
    hints = {{vertical, overview_.has_more() ? "scroll for more" : "scroll"},
             {"1-7", "views"},
             {"r", "read again"}};
  } else if (view_ == View::kTimeline) {
    hints = {{look_.Glyph("←→", "h/l"), "move"},
             {"+-", "zoom"},
             {"Enter", "sites"},
             {"b", "stack by"},
             {"p", "peak"},
             {"o", "OOM"},
             {"e", "end"},
             {"[]", "step"}};
  } else if (shows_moment()) {
    hints = {
        {"Enter", "detail"}, {"/", "filter"}, {"b", view_ == View::kSites ? "group by" : "scale"},
        {"p", "peak"},       {"o", "OOM"},    {"e", "end"},
        {"[]", "step"}};
  }
  if (view_ == View::kTimeline && !shows_help_ && has_device() &&
      !content_.process->survey.user_marks.empty()) {
    hints.insert(hints.begin() + 2, {"m", "mark"});
  }
  if (view_ <= View::kSites && has_device() && content_.process->survey.devices.size() > 1) {
    hints.insert(hints.begin() + 2, {"d", "GPU"});
  }
  if (content_.job && content_.job->runs)
    hints.emplace_back("Space", wish_.follows ? "pause" : "follow");
  const auto spell = [](const Hint& hint) {
    return Row{{absl::StrCat(" ", hint.first), Style::kCyan},
               {absl::StrCat(" ", hint.second, " "), Style::kDim}};
  };
  Row last = spell({"?", "keys"});
  for (const Run& run : spell({"q", "quit"})) last.push_back(run);
  Row row;
  for (const Hint& hint : hints) {
    if (WidthOf(row) + WidthOf(spell(hint)) + WidthOf(last) > width) break;
    for (const Run& run : spell(hint)) row.push_back(run);
  }
  row.push_back(Sized({}, width - WidthOf(row) - WidthOf(last)));
  row.insert(row.end(), last.begin(), last.end());
  return row;
}

Page Browser::Show(Extent extent) {
  if (extent.width < kSmallestScreen.width || extent.height < kSmallestScreen.height) {
    return {.body = {{{{absl::StrCat("Needs ", kSmallestScreen.width, "x", kSmallestScreen.height,
                                     ".")}},
                      {{"q quits."}}}}};
  }
  Page page{.header = {ShowTitle(extent.width), ShowTabs(extent.width)}};
  if (extent.height > 28) page.header.emplace_back();
  if (const std::optional<Row> warning = ShowWarning()) page.footer.push_back(*warning);
  page.body = ShowBody({extent.width, extent.height - page.header.size() - page.footer.size() - 1});
  page.footer.push_back(ShowKeys(extent.width));
  return page;
}

}  // namespace vramshim::tui
