#include "reader/cli/page/followed_job.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "reader/analysis/process/process.h"
#include "reader/output/page/parcel.h"

namespace vramshim::page {
namespace {

using std::chrono_literals::operator""ms;

// It changes with anything that a new reading would show.
std::string FingerprintOf(const Selection& selection) {
  std::string fingerprint;
  for (const Source* source : selection.processes) {
    const ProcessInfo& info = source->info();
    absl::StrAppend(&fingerprint, info.path, " ", info.events, " ", info.lost_events, " ",
                    DescribeEnding(info), "\n");
  }
  return fingerprint;
}

}  // namespace

absl::Status FollowedJob::Start() {
  const Clock::time_point began = Clock::now();
  auto revision = std::make_unique<Revision>(arguments_);
  ABSL_ASSIGN_OR_RETURN(const Selection selection, revision->call.SelectJob());
  id_ = selection.job->id;
  can_grow_ = !IsImported(selection.processes.front()->info());
  ABSL_RETURN_IF_ERROR(Adopt(std::move(revision), selection));
  // A baseline that cannot be read is better told of now.
  if (arguments_.Has("--baseline")) {
    ABSL_ASSIGN_OR_RETURN(revision_->kept["comparison"], revision_->answers->Comparison());
  }
  revision_->call.progress().Disable();
  looked_ = Clock::now();
  work_ = looked_ - began;
  return absl::OkStatus();
}

absl::Status FollowedJob::Adopt(std::unique_ptr<Revision> revision, const Selection& selection) {
  revision->fingerprint = FingerprintOf(selection);
  ABSL_ASSIGN_OR_RETURN(revision->answers, Answers::Read(revision->call, selection));
  revision->kept["job"] = revision->answers->Job(++number_);
  revision_ = std::move(revision);
  is_running_ = std::ranges::any_of(selection.processes, [](const Source* source) {
    return source->info().ending == Ending::kRunning;
  });
  return absl::OkStatus();
}

absl::Status FollowedJob::ReadAgainIfChanged() {
  auto revision = std::make_unique<Revision>(arguments_);
  Invocation& call = revision->call;
  call.progress().Disable();
  ABSL_ASSIGN_OR_RETURN(const Catalog* catalog, call.Open(call.Paths()));
  ABSL_ASSIGN_OR_RETURN(const std::vector<Selection> jobs, SelectJobs(*catalog, arguments_));
  const auto job = std::ranges::find(jobs, id_, [](const Selection& each) { return each.job->id; });
  if (job == jobs.end()) return absl::NotFoundError(absl::StrCat("Job ", id_, " is gone."));
  if (FingerprintOf(*job) == revision_->fingerprint) return absl::OkStatus();
  return Adopt(std::move(revision), *job);
}

void FollowedJob::RefreshIfDue() {
  constexpr int kRestForEachWork = 3;
  const Clock::time_point began = Clock::now();
  // A job that has ended may still be restarted.
  const Clock::duration least_rest = is_running_ ? 500ms : 5000ms;
  if (!can_grow_ || began - looked_ < std::max(least_rest, kRestForEachWork * work_)) return;
  const absl::Status status = ReadAgainIfChanged();
  if (std::exchange(last_complaint_, status.message()) != status.message() && !status.ok()) {
    Complain(absl::StrCat(status.message(), " The page keeps what was last read."));
  }
  looked_ = Clock::now();
  work_ = looked_ - began;
}

std::optional<std::string> FollowedJob::Answer(const Question& question) {
  // Questions that were given up while they waited their turn cost nothing.
  std::unique_lock lock(mutex_, std::defer_lock);
  for (bool has_turn = false; !has_turn;) {
    has_turn = lock.try_lock_for(100ms);
    if (question.is_unwanted()) return PackUnavailable("The request was given up.");
  }
  if (question.name == "job") {
    RefreshIfDue();
    const auto after = question.parameters.find("after");
    if (after != question.parameters.end() && ParseNumber(after->second) == number_) {
      return PackUnchanged(number_);
    }
  }
  std::map<std::string, std::string>& kept = revision_->kept;
  if (const auto known = kept.find(question.name); known != kept.end()) return known->second;

  const Clock::time_point began = Clock::now();
  absl::StatusOr<std::string> parcel = revision_->answers->Answer(question);
  if (absl::IsUnimplemented(parcel.status())) return std::nullopt;
  if (!parcel.ok()) return PackUnavailable(parcel.status().message());
  if (question.name == "curves" || question.name == "comparison") kept[question.name] = *parcel;
  if (!question.parameters.contains("from")) work_ += Clock::now() - began;
  return *std::move(parcel);
}

}  // namespace vramshim::page
