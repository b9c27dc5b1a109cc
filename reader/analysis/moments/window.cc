#include "reader/analysis/moments/window.h"

#include <algorithm>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "reader/analysis/process/coverage.h"
#include "reader/analysis/process/process.h"
#include "reader/analysis/program/categories.h"
#include "reader/analysis/text/units.h"

namespace vramshim {
namespace {

struct Edge {
  Moment moment;
  std::optional<Position> position;  // Of one that replay cannot tell as it passes.
};

absl::StatusOr<std::optional<Edge>> Locate(const Reading& reading,
                                           const std::optional<Moment>& moment,
                                           std::optional<int> device) {
  if (!moment) return std::nullopt;
  if (moment->is_passed()) return Edge{*moment};
  const absl::StatusOr<StateAtMoment> state = FindState(reading, *moment, device);
  if (!state.ok()) return state.status();
  return Edge{*moment, state->mark.position};
}

// Follows replay into the window and out of it. `next` is the event that the model has yet to
// apply, and is null at the end.
class EdgeTracker {
 public:
  static absl::StatusOr<EdgeTracker> Make(const Reading& reading, const WindowEdges& window,
                                          std::optional<int> device) {
    const auto from = Locate(reading, window.from, device);
    if (!from.ok()) return from.status();
    const auto to = Locate(reading, window.to, device);
    if (!to.ok()) return to.status();
    return EdgeTracker(*from, *to, reading.symbols);
  }

  // Each is true once, when that edge is reached.
  bool Opens(const Event* next, const Model& model) {
    if (start_ || (from_ && !IsAt(*from_, next, model))) return false;
    start_ = model.now();
    return true;
  }
  bool Closes(const Event* next, const Model& model) {
    if (!start_ && to_ && IsAt(*to_, next, model)) {
      is_reversed_ = true;
      is_shut_ = to_->moment.kind != Moment::Kind::kMark;  // A mark may come again.
    }
    if (!is_open() || is_shut_) return false;
    // A mark that opens the window does not also close it.
    const bool is_spent = start_->position == model.now().position && from_ && to_ &&
                          to_->moment.kind == Moment::Kind::kMark &&
                          from_->moment.text == to_->moment.text;
    is_reversed_ |= is_spent;
    if (is_spent || (to_ ? !IsAt(*to_, next, model) : next != nullptr)) return false;
    stop_ = model.now();
    return true;
  }
  void Pass(const Event& event) { milestones_.Pass(event); }

  // Whether the end was seen, but not after the start.
  bool is_reversed() const { return is_reversed_; }
  bool is_open() const { return start_ && !stop_; }
  const std::optional<Mark>& start() const { return start_; }
  const std::optional<Mark>& stop() const { return stop_; }

 private:
  EdgeTracker(std::optional<Edge> from, std::optional<Edge> to, const Symbols& symbols)
      : from_(std::move(from)), to_(std::move(to)), milestones_(symbols) {}

  bool IsAt(const Edge& edge, const Event* next, const Model& model) const {
    return edge.position ? model.now().position == *edge.position
                         : milestones_.IsAt(edge.moment, next, model);
  }

  std::optional<Edge> from_, to_;
  Milestones milestones_;
  std::optional<Mark> start_, stop_;
  bool is_reversed_ = false;
  bool is_shut_ = false;
};

// Keeps a bookmark at each device's highest moment within the window, or at its end.
class WindowObserver {
 public:
  WindowObserver(EdgeTracker& edges, bool at_peak, Categories& categories)
      : edges_(edges), at_peak_(at_peak), categories_(categories) {}

  void Before(const Event& event, Model& model) {
    CrossEdges(&event, model);
    categories_.Before(event, model);
    edges_.Pass(event);
  }
  void After(const Event& event, Model& model) {
    if (edges_.is_open() && at_peak_) Climb(model.FindDevice(event.device), model);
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

  EdgeTracker& edges_;
  bool at_peak_;
  Categories& categories_;
  std::map<int, std::pair<bool, uint64_t>> heights_;
  std::map<int, std::shared_ptr<const Bookmark>> bookmarks_;
};

bool IsTimeOrOpen(const std::optional<Moment>& edge) {
  return !edge || edge->kind == Moment::Kind::kTime;
}

// What is wrong with the window, in words that follow the name of the process. Or nothing.
// `earliest` is the first moment whose state has to be known.
std::string FaultOfWindow(const WindowEdges& window, const EdgeTracker& edges,
                          const std::optional<Mark>& earliest, const ProcessInfo& info,
                          const Model& model) {
  if (const auto& from = model.full_detail_from();
      from && earliest && earliest->position <= from->position) {
    return DescribeTooEarly(info, *from, model.first_time_ns(), "choose a later window");
  }
  if (edges.stop()) return "";
  if (!edges.start()) return DescribeMissing(*window.from, info, model);
  if (!edges.is_reversed()) return DescribeMissing(*window.to, info, model);
  const auto name = [](const Moment& edge) {
    return edge.kind == Moment::Kind::kTime ? edge.text + " s" : edge.text;
  };
  return absl::StrCat("has no ", name(*window.to), " after ", name(*window.from),
                      ", so --from and --to leave nothing");
}

}  // namespace

std::optional<Interval<int64_t>> TimesOf(const WindowEdges& window) {
  if (!IsTimeOrOpen(window.from) || !IsTimeOrOpen(window.to)) return std::nullopt;
  return Interval<int64_t>{window.from ? static_cast<int64_t>(window.from->number) : 0,
                           window.to ? static_cast<int64_t>(window.to->number) : INT64_MAX};
}

absl::StatusOr<FoundWindow> FindWindow(const Reading& reading, const WindowEdges& window,
                                       std::optional<int> device) {
  absl::StatusOr<EdgeTracker> made = EdgeTracker::Make(reading, window, device);
  if (!made.ok()) return made.status();
  EdgeTracker& edges = *made;
  const ProcessInfo& info = reading.source.info();
  const auto replayed = Replay(reading, [&](const Event& event, const Model& model) {
    edges.Opens(&event, model);
    edges.Closes(&event, model);
    edges.Pass(event);
    // It has to be known whether that was before the full detail begins.
    return !edges.stop() || ((info.trimmed || info.starts_late) && !model.full_detail_from());
  });
  if (!replayed.ok()) return replayed.status();
  const Model& model = **replayed;
  edges.Opens(nullptr, model);
  edges.Closes(nullptr, model);
  // Events can be listed from anywhere. Where they stop, the state has to agree with them.
  const bool stops_midway = window.to && window.to->is_passed();
  if (const std::string fault =
          FaultOfWindow(window, edges, stops_midway ? edges.stop() : std::nullopt, info, model);
      !fault.empty()) {
    return absl::NotFoundError(absl::StrCat(ProcessName(info), " ", fault, "."));
  }
  const auto time_of = [&](const Moment& edge, const Mark& mark) {
    return edge.kind == Moment::Kind::kTime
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
  absl::StatusOr<EdgeTracker> made = EdgeTracker::Make(reading, window, device);
  if (!made.ok()) return made.status();
  EdgeTracker& edges = *made;
  WindowObserver observer(edges, at_peak, *categories);
  const auto replayed = Replay(reading, observer);
  if (!replayed.ok()) return replayed.status();
  Model& model = **replayed;
  observer.Finish(model);

  std::string fault =
      FaultOfWindow(window, edges, window.from || at_peak ? edges.start() : edges.stop(),
                    reading.source.info(), model);
  if (device && (*device >= format::kHostDevice || model.FindDevice(*device) == nullptr)) {
    fault = absl::StrCat("did not use GPU ", *device);
  }
  if (!fault.empty()) {
    return absl::NotFoundError(absl::StrCat(ProcessName(reading.source.info()), " ", fault, "."));
  }
  StateAtMoment state{.kind = moment.kind,
                      .name = at_peak ? "at the window's peak" : "at the window's end",
                      .mark = *edges.stop(),
                      .exact = model.ExactAt(*edges.stop()),
                      .coverage = AssessCoverage(reading.source, &model),
                      .categories = categories};
  const auto is_older = [&](const auto& each) {
    return each.origin.position <= edges.start()->position;
  };
  for (const auto& [index, bookmark] : observer.bookmarks()) {
    if (device.value_or(index) != index || index >= format::kHostDevice) continue;
    DeviceSnapshot& snapshot =
        state.devices.emplace_back(model.FindDevice(index)->Snapshot(*bookmark));
    std::erase_if(snapshot.blocks, is_older);
    std::erase_if(snapshot.driver_allocations, is_older);
  }
  return state;
}

}  // namespace vramshim
