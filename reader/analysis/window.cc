#include "reader/analysis/window.h"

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

// Follows replay into the window and out of it, with a bookmark at each device's highest moment.
class WindowWatcher {
 public:
  WindowWatcher(const WindowEdges& window, bool at_peak, const Symbols& symbols,
                Categories& categories)
      : window_(window), at_peak_(at_peak), symbols_(symbols), categories_(categories) {}

  bool operator()(const Event& event, Model& model) {
    if (start_ && !stop_ && at_peak_) Climb(model.FindDevice(changed_device_), model);
    if (!start_ && (!window_.from || IsPast(*window_.from, &event, model))) Start(model);
    // A mark that opens the window does not also close it.
    const bool is_spent = start_ && start_->position == model.now().position && window_.from &&
                          window_.to && window_.from->text == window_.to->text;
    if (start_ && !stop_ && !is_spent && window_.to && IsPast(*window_.to, &event, model)) {
      Stop(model);
    }
    categories_.Observe(event, model);
    changed_device_ = event.device;
    if (!IsSummary(event.kind)) latest_ = event;
    return true;
  }

  void Finish(Model& model) {
    if (!start_ && (!window_.from || IsPast(*window_.from, nullptr, model))) Start(model);
    if (start_ && !stop_ && (!window_.to || IsPast(*window_.to, nullptr, model))) Stop(model);
  }

  const std::optional<Mark>& start() const { return start_; }
  const std::optional<Mark>& stop() const { return stop_; }
  const std::map<int, std::shared_ptr<const Bookmark>>& bookmarks() const { return bookmarks_; }

 private:
  // Whether the edge lies between the latest event and the next, which is null at the end.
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

  void Start(Model& model) {
    start_ = model.now();
    for (const Device* device : model.devices()) Climb(device, model);
  }

  void Stop(Model& model) {
    stop_ = model.now();
    for (const Device* device : model.devices()) Climb(device, model);
    if (at_peak_) return;
    bookmarks_ = model.SetBookmarks();
    categories_.KeepLabelsAt(stop_->position);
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

  const WindowEdges& window_;
  bool at_peak_;
  const Symbols& symbols_;
  Categories& categories_;
  std::optional<Event> latest_;
  uint8_t changed_device_ = format::kNoDevice;
  std::optional<Mark> start_, stop_;
  std::map<int, std::pair<bool, uint64_t>> heights_;
  std::map<int, std::shared_ptr<const Bookmark>> bookmarks_;
};

// What is wrong with the window, in words that follow the name of the process. Or nothing.
std::string FaultOfWindow(const WindowEdges& window, const WindowWatcher& watcher, bool at_peak,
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

absl::StatusOr<StateAtMoment> FindStateWithin(const Reading& reading, const WindowEdges& window,
                                              const Moment& moment, std::optional<int> device) {
  const bool at_peak = moment.kind == Moment::Kind::kPeak;
  if (!at_peak && moment.kind != Moment::Kind::kEnd) {
    return absl::InvalidArgumentError("With --from or --to, --at takes peak or end.");
  }
  if (window.from && window.to && window.from->kind == window.to->kind &&
      window.from->number > window.to->number) {
    return absl::InvalidArgumentError("--to comes before --from.");
  }
  const auto categories = std::make_shared<Categories>(reading.symbols, reading.source.info());
  WindowWatcher watcher(window, at_peak, reading.symbols, *categories);
  const auto replayed = Replay(reading, watcher);
  if (!replayed.ok()) return replayed.status();
  Model& model = **replayed;
  watcher.Finish(model);

  std::string fault = FaultOfWindow(window, watcher, at_peak, reading.source.info(), model);
  if (device && (*device >= format::kHostDevice || model.FindDevice(*device) == nullptr)) {
    fault = absl::StrCat("did not use GPU ", *device);
  }
  if (!fault.empty()) {
    return absl::NotFoundError(absl::StrCat(ProcessName(reading.source.info()), " ", fault, "."));
  }
  StateAtMoment state{.name = at_peak ? "at the window's peak" : "at the window's end",
                      .mark = *watcher.stop(),
                      .exact = model.ExactAt(*watcher.stop()),
                      .coverage = AssessCoverage(reading.source, &model),
                      .categories = categories};
  const auto is_older = [&](const auto& each) {
    return each.origin.position <= watcher.start()->position;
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
