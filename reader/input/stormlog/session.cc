#include "reader/input/stormlog/session.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>

#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "reader/input/text/values.h"
#include "recorder/fact_names.h"

namespace vramshim::stormlog {
namespace {

using format::Kind;
using format::kUnknown;

constexpr size_t kMaxPhaseDepth = 64;
constexpr size_t kMaxOpenPhases = 1024;
// A tracker keeps this many, and a sink several times as many. Then the oldest go.
constexpr uint64_t kEventsKept = 10'000;
// A sink is flushed every 2 s.
constexpr int64_t kSilenceOfTheDeadNs = int64_t{60} * 1'000'000'000;

bool IsStepName(std::string_view name) {
  constexpr std::array kNames = {"step", "train_step", "training_step", "train.step", "iteration"};
  return std::ranges::any_of(kNames, [&](auto each) { return absl::EqualsIgnoreCase(name, each); });
}

bool IsThisHost(std::string_view host) {
  std::array<char, HOST_NAME_MAX + 1> name = {};
  return gethostname(name.data(), HOST_NAME_MAX) == 0 && host == name.data();
}

// Where Stormlog has no figure, it copies another into the field.
Counters WithoutCopies(Counters counters, bool may_lack_reserved) {
  const uint64_t held = counters.reserved == kUnknown
                            ? counters.allocated
                            : std::max(counters.allocated, counters.reserved);
  if (held != kUnknown && (counters.used == held || counters.used == counters.allocated)) {
    counters.used = counters.free = kUnknown;
  }
  if (may_lack_reserved && counters.reserved == counters.allocated) counters.reserved = kUnknown;
  return counters;
}

}  // namespace

Session::Session(const std::string& path, const Identity& identity, Metadata& metadata)
    : source_(std::make_unique<PolledSource>(path, "Stormlog")), metadata_(metadata) {
  ProcessInfo& info = source_->mutable_info();
  info.file_count = 0;
  info.job = identity.job;
  info.pid = identity.pid;
  // Without a launcher it writes rank 0 of 1.
  if (identity.world_size > 1 || identity.rank > 0) {
    info.rank = identity.rank;
    info.local_rank = identity.local_rank;
    info.world_size = identity.world_size;
  }
  if (!identity.host.empty() && identity.host != "unknown") {
    info.facts[std::string(fact::kHost)] = identity.host;
  }
}

absl::Status Session::Add(const Record& record) {
  const auto is = [&](std::string_view type) {
    return record.type.size() == type.size() && absl::EqualsIgnoreCase(record.type, type);
  };
  if (!knows_collector_ && !record.collector.empty()) {
    const auto names = [&](std::string_view word) {
      return absl::StrContainsIgnoreCase(record.collector, word);
    };
    knows_collector_ = true;
    watches_host_ = names("cpu");
    may_lack_reserved_ = names("tensorflow") || names("jax");
  }
  last_unix_ns_ = std::max(last_unix_ns_, record.unix_ns);
  tracked_events_ += record.is_tracked ? 1 : 0;
  if (is("start")) source_->NoteStart();
  const bool on_host = record.device.value_or(0) < 0 || watches_host_;
  const PolledSource::Place place{
      record.unix_ns,
      on_host ? format::kHostDevice : static_cast<uint8_t>(record.device.value_or(0)),
      open_phases_.empty() ? 0 : open_phases_.back().scope};
  const bool is_poll = is("sample");
  // Most of a file is the metadata of samples, which says nothing unless their figure is zero.
  if (!is_poll || record.counters.allocated == 0) {
    if (!metadata_.top.Parse(record.metadata)) metadata_.top.Parse(PythonToJson(record.metadata));
    if (metadata_.top["device_memory_available"] == "false") return absl::OkStatus();
  }
  if (is("collector_degraded")) {
    source_->SetGap("collector", "Stormlog's collector failed for a time, and took no samples");
  } else {
    AddCounters(record, place, is_poll);
  }
  if (is("phase_enter") || is("phase_exit")) {
    ABSL_RETURN_IF_ERROR(AddPhaseEdge(is("phase_enter"), place));
  } else if (is("error") && !metadata_.top["oom_reason"].empty()) {
    AddFailure(place);
  } else if (is("step_end")) {  // From `export`.
    source_->AddEdge(place, Kind::kStepEnd);
  } else if (is("stop")) {
    if (!std::exchange(step_number_, "").empty()) source_->AddEdge(place, Kind::kStepEnd);
    stopped_ = true;
  }
  return source_->CheckLimit();
}

// Other events repeat the latest poll's counters, and have zeros before the first. But old
// trackers wrote no samples, so a change counts wherever it shows.
void Session::AddCounters(const Record& record, const PolledSource::Place& place, bool is_poll) {
  const Counters counters = WithoutCopies(record.counters, may_lack_reserved_);
  const auto latest = latest_.find(place.device);
  if (latest == latest_.end()) {
    if (place.device != format::kHostDevice) source_->SetDeviceBytes(place.device, counters.total);
    if (!is_poll && counters.allocated == 0) return;
  } else if (!is_poll && latest->second == counters) {
    return;
  }
  latest_[place.device] = counters;
  if (place.device == format::kHostDevice) {
    if (counters.allocated != kUnknown) source_->AddHost(place, counters.allocated);
    return;
  }
  if (counters.allocated != kUnknown || counters.reserved != kUnknown) {
    source_->AddAllocator(place, counters.allocated, counters.reserved, counters.peak);
  }
  if (counters.used != kUnknown) {
    source_->AddDevice(place, counters.used, counters.free, counters.total, kUnknown);
  }
}

absl::Status Session::AddPhaseEdge(bool enters, PolledSource::Place place) {
  text::JsonFields& phase = metadata_.phase;
  if (!phase.Parse(metadata_.top["phase_scope"])) {
    source_->SetGap("phases", "some phases have no readable metadata, and are left out");
    return absl::OkStatus();
  }
  std::vector<std::string> path = text::JsonItems(phase["path"]);
  if (path.empty()) path.emplace_back(phase["name"]);
  if (path.size() > kMaxPhaseDepth || open_phases_.size() > kMaxOpenPhases) {
    return absl::ResourceExhaustedError(absl::StrCat("phases past the limit of ", kMaxPhaseDepth,
                                                     " deep and ", kMaxOpenPhases, " open."));
  }
  const bool is_step = std::ranges::find_if(path, IsStepName) == path.end() - 1;
  has_step_phases_ |= is_step;
  if (enters && !has_step_phases_) NoteStepNumber(place);
  place.scope = 0;
  for (const std::string& name : path) place.scope = source_->InternPhase(place.scope, name);
  place.thread =
      threads_.try_emplace(std::string(phase["thread_id"]), threads_.size() + 1).first->second;
  if (enters) {
    open_phases_.push_back({place.thread, place.scope});
    source_->AddEdge(place, Kind::kScopeEnter);
    return absl::OkStatus();
  }
  // A file that keeps only the latest events may lack the beginning.
  const auto closed = std::erase_if(open_phases_, [&](const OpenPhase& open) {
    return open.thread == place.thread && open.scope == place.scope;
  });
  if (closed != 0) source_->AddEdge(place, Kind::kScopeExit);
  place.scope = open_phases_.empty() ? 0 : open_phases_.back().scope;
  if (is_step && !std::exchange(step_failed_, false)) source_->AddEdge(place, Kind::kStepEnd);
  return absl::OkStatus();
}

void Session::NoteStepNumber(const PolledSource::Place& place) {
  metadata_.attributes.Parse(metadata_.phase["attributes"]);
  const std::string_view number = metadata_.attributes["step"];
  if (number.empty() || number == step_number_) return;
  if (!step_number_.empty()) source_->AddEdge(place, Kind::kStepEnd);
  step_number_ = number;
}

void Session::AddFailure(const PolledSource::Place& place) {
  if (place.device == format::kHostDevice) {
    source_->SetGap("host_oom", "Stormlog noted an OOM while it watched only the host's memory");
    return;
  }
  const std::optional<int64_t> requested = text::ParseWhole(metadata_.top["requested_bytes"]);
  source_->AddOom(place, requested > 0 ? static_cast<uint64_t>(*requested) : kUnknown);
  step_failed_ = !open_phases_.empty() && has_step_phases_;
  step_number_.clear();
}

Ending Session::FindEnding() const {
  if (stopped_ || status_ == "completed") return Ending::kExited;
  if (status_ == "interrupted") return Ending::kKilled;
  if (status_ != "running") return Ending::kUnknown;
  const ProcessInfo& info = source_->info();
  const auto host = info.facts.find(fact::kHost);
  const bool is_gone = host != info.facts.end() && IsThisHost(host->second) && info.pid &&
                       access(absl::StrCat("/proc/", *info.pid).c_str(), F_OK) != 0;
  const int64_t last_sign = std::max(last_unix_ns_, info.start_unix_ns.value_or(0));
  const bool is_silent = absl::GetCurrentTimeNanos() - last_sign > kSilenceOfTheDeadNs;
  return is_gone || is_silent ? Ending::kKilled : Ending::kRunning;
}

std::unique_ptr<PolledSource> Session::Finish() {
  if (tracked_events_ >= kEventsKept) source_->NoteFull();
  source_->Finish("Stormlog");
  ProcessInfo& info = source_->mutable_info();
  info.ending = FindEnding();
  if (!source_->empty()) {
    info.duration_ns = std::max(info.duration_ns, last_unix_ns_ - info.start_unix_ns.value_or(0));
  }
  if (latest_.size() == 1 && latest_.contains(format::kHostDevice)) {
    source_->SetNotMeasured("gpu_memory", "Stormlog watched only the process's host memory");
  }
  return std::move(source_);
}

absl::StatusOr<Session*> Sessions::Find(const Identity& identity) {
  // Ranks may share a session, and old files have none.
  const auto wanted = std::tuple(identity.session, identity.rank.value_or(0),
                                 identity.pid.value_or(-1), identity.host);
  if (latest_ != nullptr && wanted == latest_key_) return latest_;
  const std::string key = absl::StrJoin(wanted, " ");
  std::unique_ptr<Session>& session = sessions_[key];
  if (!session) {
    if (sessions_.size() > kMaxSessions) {
      return absl::ResourceExhaustedError(
          absl::StrCat("more than the limit of ", kMaxSessions, " sessions. Split it."));
    }
    session = std::make_unique<Session>(path_, identity, metadata_);
    if (!identity.session.empty() || identity.pid) session->source().set_run_id(key);
  }
  latest_key_ = wanted;
  return latest_ = session.get();
}

absl::Status Sessions::Add(const Record& record) {
  Session* session = only_;
  if (session == nullptr) {
    ABSL_ASSIGN_OR_RETURN(session, Find(record.identity));
  }
  in_this_file_.insert(session);
  return session->Add(record);
}

void Sessions::EndFile(uint64_t bytes, bool cut_short, const std::optional<Damage>& damage) {
  if (in_this_file_.empty() && !empty()) in_this_file_.insert(sessions_.begin()->second.get());
  for (Session* session : std::exchange(in_this_file_, {})) {
    PolledSource& source = session->source();
    ++source.mutable_info().file_count;
    source.mutable_info().file_bytes += bytes;
    if (cut_short) source.NoteCutShort();
    if (damage) source.AddDamage(*damage);
  }
}

ImportedSources Sessions::Finish() {
  ImportedSources sources;
  for (auto& [key, session] : sessions_) sources.push_back(session->Finish());
  return sources;
}

}  // namespace vramshim::stormlog
