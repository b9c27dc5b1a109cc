#include "reader/cli/by_variable.h"

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstring>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "reader/analysis/process/process.h"
#include "reader/cli/verb.h"
#include "reader/input/vseg/follower.h"
#include "reader/input/vseg/recording.h"
#include "reader/output/json/common.h"
#include "reader/output/reports/variables.h"
#include "reader/output/text/common.h"
#include "recorder/fact_names.h"
#include "recorder/spool.h"
#include "recorder/threads.h"
#include "recorder/walk_facts.h"
#include "recorder/walk_request.h"

namespace vramshim {
namespace {

constexpr size_t kVariablesShown = 15;
constexpr std::chrono::seconds kPatienceForWalk(30);
constexpr std::chrono::milliseconds kWalkPollPeriod(100);

absl::Status CannotAsk(const ProcessInfo& info, std::string_view why) {
  return absl::FailedPreconditionError(
      absl::StrCat("--now cannot ask ", ProcessName(info), " of ", info.path, ". ", why));
}

absl::StatusOr<recorder::Path> FindSpoolToAsk(const ProcessInfo& info) {
  if (info.ending != Ending::kRunning) {
    return CannotAsk(info, "It is not running. Drop --now to see what it recorded.");
  }
  const std::string state =
      FindFact(info.facts, fact::kVariables)
          .value_or("It has not started PyTorch, or an earlier release records it.");
  if (state != fact::kLayerOn) return CannotAsk(info, state);
  if (const std::optional<vseg::Location> location = vseg::Locate(info)) {
    for (const std::filesystem::path& folder : location->folders) {
      if (const recorder::Path spool(folder.string()); recorder::HasLabel(spool)) return spool;
    }
  }
  return CannotAsk(info, absl::StrCat("Run this as the job's owner on ",
                                      FindFact(info.facts, fact::kHost).value_or("its machine"),
                                      ", and in its container if it has one."));
}

// Returns once the walk is in the recording.
absl::Status AskForWalk(const ProcessInfo& info) {
  ABSL_ASSIGN_OR_RETURN(const recorder::Path spool, FindSpoolToAsk(info));
  const uint64_t number = recorder::UnixTimeNs();
  if (!recorder::PostWalkRequest(spool, number)) {
    return CannotAsk(info, absl::StrCat("Cannot write to ", spool.view(), ": ",
                                        std::strerror(errno), ". Run this as the job's owner."));
  }
  const absl::Cleanup withdraw = [&] { recorder::WithdrawWalkRequest(spool); };
  Symbols symbols;
  const std::unique_ptr<vseg::Follower> follower = vseg::Follower::Open(info, symbols);
  bool has_begun = false;
  bool has_ended = false;
  const auto take = [&](const Event& event) {
    // A later request, from someone else, may have taken the place of this one.
    if (event.kind == format::Kind::kWalkBegin) {
      has_begun = event.As<format::WalkBegin>().request >= number;
    }
    if (event.kind == format::Kind::kWalkEnd && has_begun) has_ended = true;
  };
  const auto end = std::chrono::steady_clock::now() + kPatienceForWalk;
  while (follower != nullptr && std::chrono::steady_clock::now() < end) {
    const Ending ending = follower->Poll({[](bool) {}, take}).ending;
    if (has_ended) return absl::OkStatus();
    if (ending != Ending::kRunning) return CannotAsk(info, "It ended before it could answer.");
    std::this_thread::sleep_for(kWalkPollPeriod);
  }
  return CannotAsk(info, absl::StrCat("It gave no answer in ", kPatienceForWalk.count(),
                                      " s. It may be stopped, or in a long call that keeps "
                                      "Python's GIL. Try again later."));
}

// A source stays as it was when it was opened.
absl::StatusOr<Source*> AskAndReopen(Invocation& call) {
  ABSL_ASSIGN_OR_RETURN(const Selection selection, call.SelectJob());
  std::vector<Source*> running = selection.processes;
  std::erase_if(running, [](Source* each) { return each->info().ending != Ending::kRunning; });
  const ProcessInfo& info =
      MostTelling(running.empty() ? selection.processes : running, call.device()).info();
  if (running.size() > 1) {
    call.Notice(absl::StrCat("Asking ", ProcessName(info), ". --rank or --pid chooses another."));
  }
  ABSL_RETURN_IF_ERROR(AskForWalk(info));
  ABSL_ASSIGN_OR_RETURN(const Catalog* catalog, call.Open({info.path}));
  for (const Job& job : catalog->jobs) {
    for (const auto& process : job.processes) {
      if (process->info().pid == info.pid) return process.get();
    }
  }
  return absl::NotFoundError(absl::StrCat(info.path, " was just removed."));
}

// The last OOM, unless the job was asked since, or walked only after an earlier one.
absl::StatusOr<StateAtMoment> FindWalkedState(Invocation& call, Source& source) {
  const bool has_oom = source.info().ooms != 0 && !call.arguments().Has("--now");
  absl::StatusOr<StateAtMoment> state = FindState(
      call.Read(source), {has_oom ? Moment::Kind::kOom : Moment::Kind::kEnd}, call.device());
  if (has_oom && absl::IsNotFound(state.status())) {
    state = FindState(call.Read(source), {}, call.device());
  }
  if (!state.ok() || state->categories->walks().all().empty()) return state;
  const Walk& last = state->categories->walks().all().back();
  if (state->failure && !last.was_asked && last.began > state->mark.position) return state;
  ABSL_ASSIGN_OR_RETURN(
      StateAtMoment walked,
      FindState(call.Read(source), {Moment::Kind::kEvent, last.sequence}, call.device()));
  walked.name = last.was_asked ? "when it was asked" : "just after an OOM";
  return walked;
}

}  // namespace

absl::Status RunTopByVariable(Invocation& call) {
  const Arguments& arguments = call.arguments();
  const bool asks = arguments.Has("--now");
  if (arguments.Text("--by").value_or("variable") != "variable") {
    return Misuse("--now goes with --by variable. For the rest, --at end is the present.");
  }
  if (asks && arguments.Text("--at")) return Misuse("--now is a moment of its own: drop --at.");
  if (arguments.Text("--from") || arguments.Text("--to") || arguments.Text("--layer") == "driver") {
    return Misuse(
        "--by variable lists all of the allocator's blocks: drop --from, --to or --layer.");
  }
  ABSL_ASSIGN_OR_RETURN(const Moment moment, call.At());
  ABSL_ASSIGN_OR_RETURN(Source * source, asks ? AskAndReopen(call) : call.SelectProcess());
  ABSL_ASSIGN_OR_RETURN(const StateAtMoment state,
                        arguments.Text("--at")
                            ? FindState(call.Read(*source), moment, call.device())
                            : FindWalkedState(call, *source));
  const ProcessInfo& info = source->info();
  const auto groups = [&](size_t i) {
    return GroupByVariable(state.devices[i], *state.categories, call.Limit(kVariablesShown),
                           call.sites());
  };
  if (call.wants_json()) {
    WriteState(info, state, call.json(),
               [&](size_t i) { AddVariables(groups(i), info, call.json()); });
  } else {
    WriteState(info, state, call.text(),
               [&](size_t i) { WriteVariables(groups(i), info, call.text()); });
  }
  return absl::OkStatus();
}

}  // namespace vramshim
