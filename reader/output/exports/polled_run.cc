#include "reader/output/exports/polled_run.h"

#include <algorithm>
#include <array>
#include <deque>
#include <map>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "reader/analysis/text/units.h"
#include "reader/analysis/views/live_categories.h"

namespace vramshim {
namespace {

Poll Look(const Device& device, const Usage& usage, const Mark& mark) {
  Poll poll{.mark = mark, .device = device.index()};
  if (device.has_allocator()) {
    poll.allocated = usage.allocated;
    if (usage.reserved >= usage.allocated) poll.reserved = usage.reserved;
  } else if (device.basis() == Basis::kDriver) {
    poll.allocated = usage.driver_requested();
    poll.reserved = usage.driver;
  }
  if (const DeviceReading* sample = device.latest_sample();
      sample != nullptr && sample->mark.position <= mark.position) {
    poll.used = sample->used;
    poll.total = sample->total;
  }
  return poll;
}

// Of each span of time, keeps the moments with the most of each figure, and the last.
class Poller {
 public:
  static constexpr size_t kPerSpan = 4;

  Poller(const Reading& reading, const PollingRules& rules)
      : rules_(rules),
        span_ns_((std::max<int64_t>(reading.source.info().duration_ns, 0) /
                  static_cast<int64_t>(rules.max_polls / kPerSpan)) +
                 1) {
    if (rules.categories == nullptr) return;
    phases_.emplace(reading.symbols, reading.source.info());
    categories_.emplace(*rules.categories);
  }

  void Before(const Event& event, const Model& model) {
    const Mark& now = model.now();
    if (phases_) {
      const Phase before = phases_->current();
      phases_->Before(event, model);
      if (!model.thinned() && phases_->current() != before) {
        AddEvent(model, {now.position, event.time_ns, now.step}).turn = {before,
                                                                         phases_->current()};
      }
    }
    if (!model.thinned() && rules_.keeps(event)) {
      AddEvent(model, {now.position + 1, event.time_ns, event.step}).event = event;
    }
    // A failure changes no block, so what is held before it is what it met.
    if (categories_ && event.kind == format::Kind::kOom) {
      at_failures_[now.position + 1] = categories_->on(event.device);
    }
    if (categories_) categories_->Before(event, model);
  }

  void After(const Event& event, const Model& model) {
    const Device* const device = Wants(event.device) ? model.FindDevice(event.device) : nullptr;
    if (device == nullptr) return;
    if (device->has_allocator()) allocator_from_.try_emplace(event.device, model.now().position);
    if (model.thinned()) return;
    latest_device_ = event.device;
    const Poll poll = LookNow(*device, model.now());
    const auto [entry, is_new] = spans_.try_emplace(event.device);
    Span& span = entry->second;
    auto& [most_allocated, most_reserved, most_used, last] = span;
    const bool basis_changed =
        device->has_allocator() && allocator_from_[event.device] == poll.mark.position;
    if (is_new || basis_changed || poll.mark.time_ns / span_ns_ > last.mark.time_ns / span_ns_) {
      if (!is_new) Keep(span);
      span.fill(poll);
    }
    if (poll.allocated > most_allocated.allocated) most_allocated = poll;
    if (poll.reserved > most_reserved.reserved) most_reserved = poll;
    if (poll.used > most_used.used) most_used = poll;
    last = poll;
  }

  bool dropped_events() const { return dropped_events_; }

  PolledRun Finish(const Model& model) {
    for (const auto& [index, span] : spans_) Keep(span);
    std::vector<Poll>& polls = run_.polls;
    // A trimmed recording's peak may lie before its first exact moment.
    for (const Device* device : model.devices()) {
      const Bookmark& peak = device->peak();
      if (Wants(device->index()) && model.full_detail_from() && peak.mark.position != 0 &&
          peak.mark.position < model.full_detail_from()->position) {
        polls.push_back(Look(*device, peak.usage, peak.mark));
      }
    }
    // What the driver gave out before the allocator's first block is not the allocator's.
    std::erase_if(polls, [&](const Poll& poll) {
      const auto first = allocator_from_.find(poll.device);
      return first != allocator_from_.end() && poll.mark.position < first->second;
    });
    if (polls.empty()) return {};
    for (Poll& poll : events_) {
      if (poll.device < 0) poll.device = polls.front().device;
      polls.push_back(poll);
    }
    for (const Failure& failure : model.failures()) {
      if (!Wants(failure.device)) continue;
      polls.push_back(Look(*model.FindDevice(failure.device), failure.usage, failure.mark));
      polls.back().event = Event::Of(format::Oom{.requested = failure.requested});
      if (const auto held = at_failures_.find(failure.mark.position); held != at_failures_.end()) {
        Divide(polls.back(), held->second);
      }
    }
    std::ranges::stable_sort(polls, {}, [](const Poll& poll) { return poll.mark.position; });
    int64_t time_ns = 0;
    for (Poll& poll : polls) poll.mark.time_ns = time_ns = std::max(time_ns, poll.mark.time_ns);
    run_.interval_ns = span_ns_;
    return std::move(run_);
  }

 private:
  using Span = std::array<Poll, kPerSpan>;

  bool Wants(int device) const {
    return device < format::kHostDevice && rules_.device.value_or(device) == device;
  }

  static void Divide(Poll& poll, const CategoryBytes& bytes) {
    if (poll.allocated == bytes.total() && bytes[Category::kUnknown] != bytes.total()) {
      poll.categories = bytes;
    }
  }

  Poll LookNow(const Device& device, const Mark& mark) const {
    Poll poll = Look(device, device.usage(), mark);
    if (categories_) Divide(poll, categories_->on(device.index()));
    return poll;
  }

  Poll& AddEvent(const Model& model, const Mark& mark) {
    if (!events_.empty() && events_.size() >= rules_.max_events) {
      events_.pop_front();
      dropped_events_ = true;
    }
    const Device* const device = model.FindDevice(latest_device_);
    return events_.emplace_back(device != nullptr ? LookNow(*device, mark)
                                                  : Poll{.mark = mark, .device = -1});
  }

  void Keep(const Span& span) {
    const auto position = [](const Poll& poll) { return poll.mark.position; };
    for (auto poll = span.begin(); poll != span.end(); ++poll) {
      if (std::ranges::find(span.begin(), poll, position(*poll), position) == poll) {
        run_.polls.push_back(*poll);
      }
    }
  }

  const PollingRules& rules_;
  int64_t span_ns_;
  uint8_t latest_device_ = format::kNoDevice;
  std::map<int, Span> spans_;
  std::map<int, Position> allocator_from_;
  std::optional<Phases> phases_;
  std::optional<LiveCategories> categories_;
  std::map<Position, CategoryBytes> at_failures_;
  std::deque<Poll> events_;
  bool dropped_events_ = false;
  PolledRun run_;
};

}  // namespace

absl::StatusOr<PolledRun> PollRun(const Reading& reading, const PollingRules& rules) {
  const ProcessInfo& info = reading.source.info();
  Poller poller(reading, rules);
  ABSL_ASSIGN_OR_RETURN(const auto model, Replay(reading, poller));
  PolledRun run = poller.Finish(*model);
  if (run.polls.empty()) {
    return absl::NotFoundError(
        absl::StrCat(info.path, " has no figures for ",
                     rules.device ? absl::StrCat("GPU ", *rules.device) : "a GPU",
                     ", so there is nothing to export. `info` lists what it holds."));
  }
  run.coverage = AssessCoverage(reading.source, model.get());
  if (poller.dropped_events()) {
    run.coverage.caveats.push_back(
        {"thinned", absl::StrCat("Only the last ", FormatCount(rules.max_events),
                                 " edges of steps and phases are written.")});
  }
  return run;
}

}  // namespace vramshim
