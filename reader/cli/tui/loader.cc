#include "reader/cli/tui/loader.h"

#include <algorithm>
#include <ctime>
#include <exception>
#include <utility>

#include "absl/strings/str_cat.h"
#include "reader/cli/destination/progress.h"

namespace vramshim::tui {
namespace {

using std::chrono_literals::operator""ms;

// A live run is read again only after this many times the CPU time that the last reading took,
// so following it takes about a twentieth of one core, however long it gets.
constexpr int kRestPerWork = 20;
constexpr auto kShortestRest = 1000ms;
constexpr auto kPulseInterval = 2000ms;
constexpr auto kProgressInterval = 100ms;

// Thrown through the analyses, which have no other way to be stopped.
struct Abandon {};

}  // namespace

Loader::Loader(const Arguments& arguments, const Look& look, std::function<void()> on_change)
    : arguments_(arguments), look_(look), on_change_(std::move(on_change)) {
  content_.task = "Opening";
  SetProgressSink([this](std::string_view task, double done) { ShowProgress(task, done); });
  thread_ = std::thread([this] { Work(); });
}

Loader::~Loader() {
  {
    const std::scoped_lock lock(mutex_);
    quits_ = true;
  }
  asked_.notify_one();
  thread_.join();
  SetProgressSink(nullptr);
}

void Loader::Ask(const Wish& wish) {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(wish_, wish) != wish) asked_.notify_one();
}

Content Loader::content() const {
  const std::scoped_lock lock(mutex_);
  return content_;
}

void Loader::Change(absl::FunctionRef<void(Content&)> change) {
  const std::scoped_lock lock(mutex_);
  change(content_);
  on_change_();
}

void Loader::ShowProgress(std::string_view task, double done) {
  const std::scoped_lock lock(mutex_);
  if (quits_) throw Abandon();
  if (Clock::now() < next_progress_ || (is_quiet_ && wish_ == served_)) return;
  next_progress_ = Clock::now() + kProgressInterval;
  content_.task = task;
  content_.done = done;
  on_change_();
}

void Loader::Work() {
  while (true) {
    std::unique_lock lock(mutex_);
    if (quits_) return;
    const Wish wish = wish_;
    // What is over at once should not flash.
    if (content_.task.empty()) next_progress_ = Clock::now() + kProgressInterval;
    lock.unlock();
    std::string error;
    try {
      if (!ReadNext(wish)) Rest(wish);
    } catch (const Abandon&) {
      return;
    } catch (const std::bad_alloc&) {
      error = "Out of host memory. Read less at once, with --rank or --pid.";
    } catch (const std::exception& exception) {
      error = exception.what();
    }
    if (error.empty()) continue;
    session_.reset();
    pulse_.reset();
    Change([&](Content& content) { content.error = error; });
  }
}

void Loader::ReadJob(const Wish& wish) {
  const std::shared_ptr<const JobContent> shown = content().job;
  const bool is_another = wish.job != served_.job;
  is_quiet_ = shown && !is_another && wish.rereads == served_.rereads;
  is_due_ = false;
  reading_since_ = std::clock();
  served_ = wish;
  session_.reset();
  // Once one is shown, a newer job must not take its place.
  auto session = std::make_unique<Session>(arguments_, look_);
  absl::StatusOr<JobContent> job = session->ReadJob(is_another || !shown ? wish.job : shown->id);
  Change([&](Content& content) {
    content.error = job.status().message();
    if (!job.ok()) return;
    content.job = std::make_shared<JobContent>(*std::move(job));
    if (is_another) content.process.reset(), content.detail.reset(), content.moment.reset();
  });
  if (job.ok()) session_ = std::move(session);
  needs_process_ = true;
}

void Loader::ReadProcess(const Wish& wish) {
  needs_process_ = false;
  if (wish.process != served_.process) {
    is_quiet_ = false;
    Change([](Content& content) {
      content.process.reset(), content.detail.reset(), content.moment.reset();
    });
  }
  served_.process = wish.process;
  absl::StatusOr<ProcessContent> process = session_->ReadProcess(wish.process);
  served_.detail_ns.reset();
  served_.place.reset();
  Change([&](Content& content) {
    content.error = process.status().message();
    if (!process.ok()) return;
    if (!content.process || content.process->key != process->key ||
        content.process->survey.devices.size() != process->survey.devices.size()) {
      pulse_.reset(), content.pulse.clear(), content.detail.reset(), content.moment.reset();
    }
    content.process = std::make_shared<ProcessContent>(*std::move(process));
  });
  if (!process.ok()) session_.reset();
}

bool Loader::ReadNext(const Wish& wish) {
  const bool needs_detail = wish.detail_ns && wish.detail_ns != served_.detail_ns;
  const bool needs_moment =
      wish.place && (wish.place != served_.place || wish.grouping != served_.grouping);
  if (is_due_ || wish.job != served_.job || wish.rereads != served_.rereads) {
    ReadJob(wish);
  } else if (session_ && (needs_process_ || wish.process != served_.process)) {
    ReadProcess(wish);
  } else if (session_ && needs_detail) {
    served_.detail_ns = wish.detail_ns;
    absl::StatusOr<StackedTimeline> detail =
        session_->ReadDetail({wish.detail_ns->first, wish.detail_ns->second});
    Change([&](Content& content) {
      content.error = detail.status().message();
      if (detail.ok()) content.detail = std::make_shared<StackedTimeline>(*std::move(detail));
    });
  } else if (session_ && needs_moment) {
    served_.place = wish.place;
    served_.grouping = wish.grouping;
    const auto moment =
        std::make_shared<MomentContent>(session_->ReadMoment(*wish.place, wish.grouping));
    Change([&](Content& content) { content.moment = moment; });
  } else {
    return false;
  }
  return true;
}

void Loader::FeelPulse() {
  if (!session_ || session_->process().ending != Ending::kRunning) return;
  if (!pulse_) {
    pulse_ = std::make_unique<Pulse>();
    pulse_->follower = vseg::Follower::Open(session_->process(), pulse_->symbols);
  }
  if (!pulse_->follower) return;
  std::unique_ptr<Model>& model = pulse_->model;
  const ProcessInfo now =
      pulse_->follower->Poll({[&](bool from_checkpoint) {
                                model = std::make_unique<Model>(pulse_->symbols, from_checkpoint);
                              },
                              [&](const Event& event) { model->Apply(event); }});
  // Its end, and its first OOM, are worth not waiting for.
  is_due_ = now.ending != Ending::kRunning || (now.ooms != 0 && session_->process().ooms == 0);
  if (!model) return;
  uint64_t bytes = 0;
  for (const Device* device : model->devices()) {
    bytes += device->has_allocator() ? device->usage().allocated : device->usage().driver;
  }
  const std::string steps = model->steps() == 0 ? "" : ", step " + FormatCount(model->steps());
  Change([&](Content& content) { content.pulse = absl::StrCat("now ", FormatSize(bytes), steps); });
}

void Loader::Rest(const Wish& wish) {
  if (const std::optional<std::clock_t> since = std::exchange(reading_since_, std::nullopt)) {
    cost_ = std::chrono::microseconds((std::clock() - *since) * 1'000'000 / CLOCKS_PER_SEC);
    read_at_ = Clock::now();
  }
  is_quiet_ = false;
  std::unique_lock lock(mutex_);
  if (!std::exchange(content_.task, "").empty()) on_change_();
  const auto is_asked = [&] { return quits_ || wish_ != wish; };
  if (!content_.job || !content_.job->runs || !wish.follows) return asked_.wait(lock, is_asked);

  const Clock::time_point due =
      read_at_ + std::max<Clock::duration>(cost_ * kRestPerWork, kShortestRest);
  const bool is_far = due > Clock::now() + kPulseInterval;
  if (asked_.wait_until(lock, is_far ? Clock::now() + kPulseInterval : due, is_asked)) return;
  lock.unlock();
  is_due_ = !is_far;
  if (is_far) FeelPulse();
}

}  // namespace vramshim::tui
