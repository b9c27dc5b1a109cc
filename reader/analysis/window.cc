#include "reader/analysis/window.h"

#include <algorithm>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "reader/analysis/full_detail.h"
#include "reader/analysis/process.h"
#include "reader/analysis/training/categories.h"
#include "reader/analysis/units.h"

namespace vramshim {
namespace {

constexpr std::string_view kMarkPrefix = "mark:";

// Follows replay into the window and out of it. `next` is the event that the model has yet to
// apply, and is null at the end.
class EdgeWatcher {
 public:
  EdgeWatcher(const WindowEdges& window, const Symbols& symbols)
      : window_(window), symbols_(symbols) {}

  // Each is true once, when that edge is reached.
  bool Opens(const Event* next, const Model& model) {
    if (start_ || (window_.from && !IsPast(*window_.from, next, model))) return false;
    start_ = model.now();
    return true;
  }
  bool Closes(const Event* next, const Model& model) {
    if (!is_open()) return false;
    // A mark that opens the window does not also close it.
    const bool is_spent = next != nullptr && start_->position == model.now().position &&
                          window_.from && window_.to && window_.from->text == window_.to->text;
    if (is_spent || (window_.to ? !IsPast(*window_.to, next, model) : next != nullptr))
      return false;
    stop_ = model.now();
    return true;
  }
  void Pass(const Event& event) {
    if (!IsSummary(event.kind)) latest_ = event;
  }

  bool is_open() const { return start_ && !stop_; }
  const std::optional<Mark>& start() const { return start_; }
  const std::optional<Mark>& stop() const { return stop_; }

 private:
  // Whether the edge lies between the latest event and the next.
  bool IsPast(const WindowEdge& edge, const Event* next, const Model& model) const {
    if (next != nullptr && IsSummary(next->kind)) return false;
    switch (edge.kind) {
      case WindowEdge::Kind::kTime:
        return next == nullptr ||
               (latest_ && std::cmp_greater(next->time_ns - model.first_time_ns(), edge.number));
      case WindowEdge::Kind::kEvent:
        return next != nullptr ? next->sequence > edge.number
                               : latest_ && latest_->sequence >= edge.number;
      case WindowEdge::Kind::kStep:
        return latest_ && latest_->kind == format::Kind::kStepEnd && latest_->step == edge.number;
      case WindowEdge::Kind::kMark:
        break;
    }
    return latest_ && latest_->kind == format::Kind::kUserMark &&
           symbols_.text(latest_->As<format::UserMark>().text) ==
               absl::StripPrefix(edge.text, kMarkPrefix);
  }

  const WindowEdges& window_;
  const Symbols& symbols_;
  std::optional<Event> latest_;
  std::optional<Mark> start_, stop_;
};

// Keeps a bookmark at each device's highest moment within the window, or at its end.
class WindowWatcher {
 public:
  WindowWatcher(EdgeWatcher& edges, bool at_peak, Categories& categories)
      : edges_(edges), at_peak_(at_peak), categories_(categories) {}

  bool operator()(const Event& event, Model& model) {
    if (edges_.is_open() && at_peak_) Climb(model.FindDevice(changed_device_), model);
    CrossEdges(&event, model);
    categories_.Observe(event, model);
    changed_device_ = event.device;
    edges_.Pass(event);
    return true;
  }

  void Finish(Model& model) { CrossEdges(nullptr, model); }

  const std::map<int, std::shared_ptr<const Bookmark>>& bookmarks() const { return bookmarks_; }

 private:
  void CrossEdges(const Event* next, Model& model) {
    const bool opens = edges_.Opens(next, model);
    const bool closes = edges_.Closes(next, model);
    if (!opens && !closes) return;
    for (const Device* device : model.devices()) Climb(device, model);
    if (!closes || at_peak_) return;
    bookmarks_ = model.SetBookmarks();
    categories_.KeepLabelsAt(model.now().position);
  }

  void Climb(const Device* device, Model& model) {
    if (device == nullptr || device->index() >= format::kHostDevice) return;
    const Usage& usage = device->usage();
    const std::pair height(device->has_allocator(), device->has_allocator()
                                                        ? usage.allocated
                                                        : usage.driver_requested() + usage.polled);
    const auto [highest, is_first] = heights_.try_emplace(device->index(), height);
    if (!is_first && height <= highest->second) return;
    highest->second = height;
    bookmarks_[device->index()] = model.SetBookmarks()[device->index()];
    categories_.KeepLabelsAt(model.now().position);
  }

  EdgeWatcher& edges_;
  bool at_peak_;
  Categories& categories_;
  uint8_t changed_device_ = format::kNoDevice;
  std::map<int, std::pair<bool, uint64_t>> heights_;
  std::map<int, std::shared_ptr<const Bookmark>> bookmarks_;
};

bool IsTimeOrOpen(const std::optional<WindowEdge>& edge) {
  return !edge || edge->kind == WindowEdge::Kind::kTime;
}

// What is wrong with the window, in words that follow the name of the process. Or nothing.
std::string FaultOfWindow(const WindowEdges& window, const EdgeWatcher& watcher, bool at_peak,
                          const ProcessInfo& info, const Model& model) {
  const std::optional<Mark>& earliest = window.from || at_peak ? watcher.start() : watcher.stop();
  if (const auto& from = model.full_detail_from();
      from && (!earliest || earliest->position <= from->position)) {
    return DescribeTooEarly(info, *from, model.first_time_ns(), "choose a later window");
  }
  if (watcher.stop()) return "";
  const std::string missing =
      !watcher.start() ? window.from->text
                       : window.to->text + (window.from ? " after " + window.from->text : "");
  return absl::StrCat("has no ", missing, "; `steps` lists its steps and marks");
}

}  // namespace

absl::StatusOr<WindowEdge> ParseWindowEdge(std::string_view option, std::string_view text) {
  using Kind = WindowEdge::Kind;
  if (text.starts_with(kMarkPrefix)) return WindowEdge{Kind::kMark, 0, std::string(text)};
  if (std::string_view rest = text; absl::ConsumePrefix(&rest, "event:")) {
    if (const auto number = ParseNumber(rest)) {
      return WindowEdge{Kind::kEvent, *number, std::string(text)};
    }
  }
  const Moment moment = ParseMoment(text).value_or(Moment{});
  if (moment.kind == Moment::Kind::kStep || moment.kind == Moment::Kind::kTime) {
    return WindowEdge{moment.kind == Moment::Kind::kStep ? Kind::kStep : Kind::kTime, moment.number,
                      std::string(text)};
  }
  return absl::InvalidArgumentError(absl::StrCat(
      option, " takes step:N (N from 1), mark:TEXT, event:N or seconds, not '", text, "'."));
}

std::optional<Interval<int64_t>> TimesOf(const WindowEdges& window) {
  if (!IsTimeOrOpen(window.from) || !IsTimeOrOpen(window.to)) return std::nullopt;
  return Interval<int64_t>{window.from ? static_cast<int64_t>(window.from->number) : 0,
                           window.to ? static_cast<int64_t>(window.to->number) : INT64_MAX};
}

absl::StatusOr<FoundWindow> FindWindow(const Reading& reading, const WindowEdges& window) {
  EdgeWatcher edges(window, reading.symbols);
  const auto replayed = Replay(reading, [&](const Event& event, const Model& model) {
    edges.Opens(&event, model);
    edges.Closes(&event, model);
    edges.Pass(event);
    return !edges.stop();
  });
  if (!replayed.ok()) return replayed.status();
  const Model& model = **replayed;
  edges.Opens(nullptr, model);
  edges.Closes(nullptr, model);
  const ProcessInfo& info = reading.source.info();
  if (const std::string fault = FaultOfWindow(window, edges, false, info, model); !fault.empty()) {
    return absl::NotFoundError(absl::StrCat(ProcessName(info), " ", fault, "."));
  }
  const auto time_of = [&](const WindowEdge& edge, const Mark& mark) {
    return edge.kind == WindowEdge::Kind::kTime
               ? static_cast<int64_t>(edge.number)
               : std::max<int64_t>(mark.time_ns - model.first_time_ns(), 0);
  };
  const int64_t from_ns = window.from ? time_of(*window.from, *edges.start()) : 0;
  const int64_t to_ns = window.to ? time_of(*window.to, *edges.stop()) : INT64_MAX;
  return FoundWindow{
      {from_ns, std::max(from_ns, to_ns)}, edges.start()->position, edges.stop()->position};
}

absl::StatusOr<StateAtMoment> FindStateWithin(const Reading& reading, const WindowEdges& window,
                                              const Moment& moment, std::optional<int> device) {
  const bool at_peak = moment.kind == Moment::Kind::kPeak;
  if (!at_peak && moment.kind != Moment::Kind::kEnd) {
    return absl::InvalidArgumentError("With --from or --to, --at takes peak or end.");
  }
  const auto categories = std::make_shared<Categories>(reading.symbols, reading.source.info());
  EdgeWatcher edges(window, reading.symbols);
  WindowWatcher watcher(edges, at_peak, *categories);
  const auto replayed = Replay(reading, watcher);
  if (!replayed.ok()) return replayed.status();
  Model& model = **replayed;
  watcher.Finish(model);

  std::string fault = FaultOfWindow(window, edges, at_peak, reading.source.info(), model);
  if (device && (*device >= format::kHostDevice || model.FindDevice(*device) == nullptr)) {
    fault = absl::StrCat("did not use GPU ", *device);
  }
  if (!fault.empty()) {
    return absl::NotFoundError(absl::StrCat(ProcessName(reading.source.info()), " ", fault, "."));
  }
  StateAtMoment state{.name = at_peak ? "at the window's peak" : "at the window's end",
                      .mark = *edges.stop(),
                      .exact = model.ExactAt(*edges.stop()),
                      .coverage = AssessCoverage(reading.source, &model),
                      .categories = categories};
  const auto is_older = [&](const auto& each) {
    return each.origin.position <= edges.start()->position;
  };
  for (const auto& [index, bookmark] : watcher.bookmarks()) {
    if (device.value_or(index) != index || index >= format::kHostDevice) continue;
    DeviceSnapshot& snapshot =
        state.devices.emplace_back(model.FindDevice(index)->Snapshot(*bookmark));
    std::erase_if(snapshot.blocks, is_older);
    std::erase_if(snapshot.driver_allocations, is_older);
  }
  return state;
}

}  // namespace vramshim
