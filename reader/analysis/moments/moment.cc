#include "reader/analysis/moments/moment.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "reader/analysis/process/coverage.h"
#include "reader/analysis/process/process.h"
#include "reader/analysis/program/categories.h"
#include "reader/analysis/text/units.h"

namespace vramshim {
namespace {

constexpr std::string_view kMarkPrefix = "mark:";

// Sets bookmarks as replay passes the moment.
class MomentObserver {
 public:
  MomentObserver(const Moment& moment, const Symbols& symbols, Categories& categories)
      : moment_(moment),
        milestones_(symbols),
        categories_(categories),
        is_ahead_(moment.is_passed()) {}

  void Before(const Event& event, Model& model) {
    if (is_ahead_ && milestones_.IsAt(moment_, &event, model)) Stop(model);
    if (is_ahead_) milestones_.Pass(event);
    categories_.Before(event, model);
  }

  void Finish(Model& model) {
    if (is_ahead_ && milestones_.IsAt(moment_, nullptr, model)) Stop(model);
  }

  const std::optional<Mark>& mark() const { return mark_; }
  const std::map<int, std::shared_ptr<const Bookmark>>& bookmarks() const { return bookmarks_; }

 private:
  void Stop(Model& model) {
    is_ahead_ = false;
    mark_ = model.now();
    categories_.KeepLabelsAt(mark_->position);
    bookmarks_ = model.SetBookmarks();
  }

  const Moment& moment_;
  Milestones milestones_;
  Categories& categories_;
  bool is_ahead_;
  std::optional<Mark> mark_;
  std::map<int, std::shared_ptr<const Bookmark>> bookmarks_;
};

absl::Status TakeOom(const Reading& reading, const Model& model, uint64_t number,
                     std::optional<int> device, StateAtMoment& state) {
  const std::vector<Failure>& failures = model.failures();
  if (number > failures.size() || failures.empty()) {
    return absl::NotFoundError(failures.empty()
                                   ? "has no OOM; try peak"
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
                         const MomentObserver& observer) {
  if (!observer.mark()) return absl::NotFoundError(DescribeMissing(moment, info, model));
  if (const auto& from = model.full_detail_from();
      from && observer.mark()->position <= from->position) {
    return absl::NotFoundError(
        DescribeTooEarly(info, *from, model.first_time_ns(), "choose a later moment, peak or oom"));
  }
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

std::string NameOfPassed(const Moment& moment) {
  if (moment.kind == Moment::Kind::kStep) {
    return absl::StrCat("at the end of step ", FormatCount(moment.number));
  }
  if (moment.kind != Moment::Kind::kTime) return absl::StrCat("at ", moment.text);
  return absl::StrFormat("at %g s", static_cast<double>(moment.number) / 1e9);
}

}  // namespace

absl::StatusOr<Moment> ParseMoment(std::string_view text, std::string_view option) {
  using enum Moment::Kind;
  const auto moment = [&](Moment::Kind kind, uint64_t number = 0) {
    return Moment{kind, number, std::string(text)};
  };
  if (text == "end") return moment(kEnd);
  if (text == "peak") return moment(kPeak);
  if (text == "oom") return moment(kOom);
  if (text.starts_with(kMarkPrefix)) return moment(kMark);
  for (const auto& [prefix, kind] :
       {std::pair("oom:", kOom), {"step:", kStep}, {"event:", kEvent}}) {
    if (!text.starts_with(prefix)) continue;
    const std::optional<uint64_t> number = ParseNumber(absl::StripPrefix(text, prefix));
    if (number && (*number != 0 || kind == kEvent)) return moment(kind, *number);
  }
  if (const auto ns = ParseSecondsAsNs(text)) return moment(kTime, static_cast<uint64_t>(*ns));
  return absl::InvalidArgumentError(absl::StrCat(option, " takes ", kMomentForms, ", not '", text,
                                                 "'. OOMs and steps count from 1."));
}

std::string DescribeMissing(const Moment& moment, const ProcessInfo& info, const Model& model) {
  if (moment.kind == Moment::Kind::kEvent) {
    return absl::StrCat("has no ", moment.text, "; `history --json` gives each event's sequence");
  }
  const bool is_step = moment.kind == Moment::Kind::kStep;
  if (is_step && moment.number > model.steps()) {
    return absl::StrCat("has only ", Counted(model.steps(), "recorded step"));
  }
  if (const auto& from = model.full_detail_from()) {
    return DescribeTooEarly(
        info, *from, model.first_time_ns(),
        is_step ? "choose a later step" : absl::StrCat("that part has no ", moment.text));
  }
  return is_step ? "has no record of that step's end"
                 : absl::StrCat("has no ", moment.text, "; `steps` lists its marks");
}

bool Milestones::IsAt(const Moment& moment, const Event* next, const Model& model) const {
  if (next != nullptr && IsSummary(next->kind)) return false;
  switch (moment.kind) {
    case Moment::Kind::kTime:
      return next == nullptr ||
             (latest_ && std::cmp_greater(next->time_ns - model.first_time_ns(), moment.number));
    case Moment::Kind::kEvent:
      return next != nullptr ? next->sequence > moment.number
                             : latest_ && latest_->sequence >= moment.number;
    case Moment::Kind::kStep:
      return latest_ && latest_->kind == format::Kind::kStepEnd && latest_->step == moment.number;
    case Moment::Kind::kMark:
      return latest_ && latest_->kind == format::Kind::kUserMark &&
             symbols_.text(latest_->As<format::UserMark>().text) ==
                 absl::StripPrefix(moment.text, kMarkPrefix);
    default:
      return false;
  }
}

void Milestones::Pass(const Event& event) {
  if (!IsSummary(event.kind)) latest_ = event;
}

absl::StatusOr<StateAtMoment> FindState(const Reading& reading, const Moment& moment,
                                        std::optional<int> device) {
  const auto categories = std::make_shared<Categories>(reading.symbols, reading.source.info());
  MomentObserver observer(moment, reading.symbols, *categories);
  const auto replayed = Replay(reading, observer);
  if (!replayed.ok()) return replayed.status();
  Model& model = **replayed;
  observer.Finish(model);

  std::vector<const Device*> devices = model.devices();
  std::erase_if(devices, [&](const Device* each) { return device && each->index() != *device; });

  StateAtMoment state{.kind = moment.kind,
                      .coverage = AssessCoverage(reading.source, &model),
                      .categories = categories};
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
  } else if (status = CheckPassed(reading.source.info(), model, moment, observer); status.ok()) {
    state.name = NameOfPassed(moment);
    state.mark = *observer.mark();
    for (const Device* each : devices) {
      const auto set = observer.bookmarks().find(each->index());
      if (set != observer.bookmarks().end()) state.devices.push_back(each->Snapshot(*set->second));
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
