#include "reader/analysis/moment.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "reader/analysis/full_detail.h"
#include "reader/analysis/process.h"
#include "reader/analysis/training/categories.h"
#include "reader/analysis/units.h"

namespace vramshim {
namespace {

// Sets bookmarks as replay passes a step's end or a time.
class Watcher {
 public:
  Watcher(const Moment& moment, Categories& categories)
      : moment_(moment),
        categories_(categories),
        watching_(moment.kind == Moment::Kind::kStep || moment.kind == Moment::Kind::kTime) {}

  bool operator()(const Event& event, Model& model) {
    if (watching_ && IsPast(event, model)) Stop(model);
    categories_.Observe(event, model);
    return true;
  }

  void Finish(Model& model) {
    if (watching_ && (step_ended_ || moment_.kind == Moment::Kind::kTime)) Stop(model);
  }

  const std::optional<Mark>& mark() const { return mark_; }
  const std::map<int, std::shared_ptr<const Bookmark>>& bookmarks() const { return bookmarks_; }

 private:
  bool IsPast(const Event& event, const Model& model) {
    if (step_ended_) return true;
    if (IsSummary(event.kind)) return false;
    if (moment_.kind == Moment::Kind::kStep) {
      step_ended_ = event.kind == format::Kind::kStepEnd && event.step == moment_.number;
      return false;
    }
    if (!std::exchange(started_, true)) return false;
    return event.time_ns > model.first_time_ns() + static_cast<int64_t>(moment_.number);
  }

  void Stop(Model& model) {
    watching_ = false;
    mark_ = model.now();
    categories_.KeepLabelsAt(mark_->position);
    bookmarks_ = model.SetBookmarks();
  }

  Moment moment_;
  Categories& categories_;
  bool watching_;
  bool started_ = false;
  bool step_ended_ = false;
  std::optional<Mark> mark_;
  std::map<int, std::shared_ptr<const Bookmark>> bookmarks_;
};

absl::Status TakeOom(const Reading& reading, const Model& model, uint64_t number,
                     std::optional<int> device, StateAtMoment& state) {
  const std::vector<Failure>& failures = model.failures();
  if (number > failures.size() || failures.empty()) {
    return absl::NotFoundError(failures.empty()
                                   ? "has no OOM; try --at peak"
                                   : absl::StrCat("has only ", Counted(failures.size(), "OOM")));
  }
  const auto elsewhere = [&](uint64_t n) { return device && failures[n - 1].device != *device; };
  if (number == 0) {
    for (number = failures.size(); number > 1 && elsewhere(number);) --number;
  }
  if (elsewhere(number))
    return absl::NotFoundError(absl::StrCat("has no such OOM on GPU ", *device));
  const Failure& failure = failures[number - 1];
  state.name = absl::StrCat("at OOM ", number);
  state.mark = failure.mark;
  state.failure = failure;
  if (failure.state) {
    state.devices.push_back(model.FindDevice(failure.device)->Snapshot(*failure.state));
    return absl::OkStatus();
  }
  std::shared_ptr<const Bookmark> bookmark;
  const auto again = Replay(reading, [&](const Event&, Model& partial) {
    if (partial.now().position == failure.mark.position) {
      bookmark = partial.SetBookmarks()[failure.device];
    }
    return !bookmark || !bookmark->samples.after;
  });
  if (!again.ok()) return again.status();
  const Device* failed = (*again)->FindDevice(failure.device);
  if (failed == nullptr || !bookmark) return absl::DataLossError("changed while it was being read");
  state.devices.push_back(failed->Snapshot(*bookmark));
  return absl::OkStatus();
}

absl::Status CheckPassed(const ProcessInfo& info, const Model& model, const Moment& moment,
                         const Watcher& watcher) {
  const bool is_step = moment.kind == Moment::Kind::kStep;
  if (is_step && moment.number > model.steps()) {
    return absl::NotFoundError(absl::StrCat("has only ", Counted(model.steps(), "recorded step")));
  }
  if (const auto& from = model.full_detail_from();
      from && (!watcher.mark() || watcher.mark()->position <= from->position)) {
    return absl::NotFoundError(
        DescribeTooEarly(info, *from, model.first_time_ns(), "choose a later moment, peak or oom"));
  }
  if (!watcher.mark()) return absl::NotFoundError("has no record of that step's end");
  return absl::OkStatus();
}

void TakePeaks(const std::vector<const Device*>& devices, StateAtMoment& state) {
  state.name = "at the peak";
  std::pair<uint64_t, uint64_t> highest;
  for (const Device* device : devices) {
    const Bookmark& peak = device->peak();
    state.devices.push_back(device->Snapshot(peak));
    const std::pair height(peak.usage.allocated, peak.usage.driver + peak.usage.polled);
    if (height > highest) {
      highest = height;
      state.mark = peak.mark;
    }
  }
}

}  // namespace

absl::StatusOr<Moment> ParseMoment(std::string_view text) {
  if (text == "end") return Moment{Moment::Kind::kEnd};
  if (text == "peak") return Moment{Moment::Kind::kPeak};
  if (text == "oom") return Moment{Moment::Kind::kOom};
  for (const auto& [prefix, kind] :
       {std::pair("oom:", Moment::Kind::kOom), {"step:", Moment::Kind::kStep}}) {
    if (!text.starts_with(prefix)) continue;
    const uint64_t number = ParseNumber(absl::StripPrefix(text, prefix)).value_or(0);
    if (number != 0) return Moment{kind, number};
  }
  if (const auto ns = ParseSecondsAsNs(text))
    return Moment{Moment::Kind::kTime, static_cast<uint64_t>(*ns)};
  return absl::InvalidArgumentError(absl::StrCat(
      "--at takes end, peak, oom, oom:N, step:N (N from 1) or seconds, not '", text, "'."));
}

absl::StatusOr<StateAtMoment> FindState(const Reading& reading, const Moment& moment,
                                        std::optional<int> device) {
  const auto categories = std::make_shared<Categories>(reading.symbols, reading.source.info());
  Watcher watcher(moment, *categories);
  const auto replayed = Replay(reading, watcher);
  if (!replayed.ok()) return replayed.status();
  Model& model = **replayed;
  watcher.Finish(model);

  std::vector<const Device*> devices = model.devices();
  std::erase_if(devices, [&](const Device* each) { return device && each->index() != *device; });

  StateAtMoment state{.coverage = AssessCoverage(reading.source, &model), .categories = categories};
  absl::Status status;
  if (device && devices.empty()) {
    status = absl::NotFoundError(absl::StrCat("did not use GPU ", *device));
  } else if (moment.kind == Moment::Kind::kEnd) {
    state.name = "at the end";
    state.mark = model.now();
    for (const Device* each : devices) state.devices.push_back(each->Snapshot(model.now()));
  } else if (moment.kind == Moment::Kind::kPeak) {
    TakePeaks(devices, state);
  } else if (moment.kind == Moment::Kind::kOom) {
    status = TakeOom(reading, model, moment.number, device, state);
  } else if (status = CheckPassed(reading.source.info(), model, moment, watcher); status.ok()) {
    state.name = moment.kind == Moment::Kind::kStep
                     ? absl::StrCat("at the end of step ", FormatCount(moment.number))
                     : absl::StrFormat("at %g s", static_cast<double>(moment.number) / 1e9);
    state.mark = *watcher.mark();
    for (const Device* each : devices) {
      const auto set = watcher.bookmarks().find(each->index());
      if (set != watcher.bookmarks().end()) state.devices.push_back(each->Snapshot(*set->second));
    }
  }
  if (!status.ok()) {
    return absl::Status(status.code(), absl::StrCat(ProcessName(reading.source.info()), " ",
                                                    status.message(), "."));
  }
  // A higher peak may have been among what is missing.
  const bool needs_all = moment.kind == Moment::Kind::kPeak || moment.kind == Moment::Kind::kEnd;
  state.exact = needs_all ? state.coverage.exact.value_or(false) : model.ExactAt(state.mark);
  return state;
}

}  // namespace vramshim
