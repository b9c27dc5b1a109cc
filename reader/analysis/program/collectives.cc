#include "reader/analysis/program/collectives.h"

#include <string_view>

#include "absl/strings/match.h"

namespace vramshim {

using format::Kind;

void CollectiveTracker::Before(const Event& event, const Model& model) {
  switch (event.kind) {
    case Kind::kCollective:
      Begin(event);
      break;
    case Kind::kCollectiveEnd:
      End(event);
      break;
    case Kind::kScopeEnter:
    case Kind::kScopeExit:
      if (!IsCall(event.scope) || model.thinned()) break;
      std::erase_if(open_, [&](const OpenCall& call) { return call.thread == event.thread; });
      if (event.kind == Kind::kScopeEnter)
        open_.push_back({event.thread, event.scope, event.stack});
      break;
    case Kind::kDriverAlloc:
    case Kind::kDriverFree:
      if (event.device < format::kHostDevice && !model.thinned()) Grow(event, model);
      break;
    default:
      break;
  }
}

Collectives CollectiveTracker::Result() const {
  Collectives result = result_;
  if (!open_.empty()) result.unfinished = NameOf(open_.back().scope);
  return result;
}

bool CollectiveTracker::IsCall(ScopeId scope) const {
  return symbols_.scope(scope).source == format::ScopeSource::kCollective;
}

std::string_view CollectiveTracker::NameOf(ScopeId scope) const {
  return symbols_.text(symbols_.scope(scope).name);
}

CollectiveTotals& CollectiveTracker::TotalsOf(ScopeId scope) {
  const auto known = result_.by_function.find(NameOf(scope));
  return known != result_.by_function.end() ? known->second
                                            : result_.by_function[std::string(NameOf(scope))];
}

// NCCL does much of its allocating on threads of its own, while the caller waits.
ScopeId CollectiveTracker::CallBehind(const Event& event) const {
  if (IsCall(event.scope)) return event.scope;
  if (open_.empty()) return 0;
  for (StackId stack = event.stack; stack != 0; stack = symbols_.frame(stack).parent) {
    const Frame& frame = symbols_.frame(stack);
    if (frame.kind != FrameKind::kNative) break;
    if (absl::StrContains(symbols_.text(frame.file), "/libnccl")) return open_.back().scope;
  }
  return 0;
}

void CollectiveTracker::Begin(const Event& event) {
  const auto fields = event.As<format::Collective>();
  result_.last = CollectiveCall{.function = std::string(NameOf(event.scope)),
                                .communicator = fields.communicator,
                                .number = fields.number,
                                .bytes = IfKnown(fields.bytes),
                                .time_ns = event.time_ns,
                                .step = event.step,
                                .stack = event.stack};
  if (!open_.empty() && open_.back().stack == 0) open_.back().stack = event.stack;
}

void CollectiveTracker::End(const Event& event) {
  const auto fields = event.As<format::CollectiveEnd>();
  if (auto& last = result_.last;
      last && last->communicator == fields.communicator && last->number == fields.number) {
    last->returned = true;
    last->error = fields.error;
  }
}

void CollectiveTracker::Grow(const Event& event, const Model& model) {
  const ScopeId call = CallBehind(event);
  if (call == 0) return;
  uint64_t change = 0;  // Unsigned, so that a damaged size wraps around.
  if (event.kind == Kind::kDriverAlloc) {
    change = event.As<format::DriverAlloc>().size;
  } else if (const Device* device = model.FindDevice(event.device)) {
    const auto* freed = device->FindDriverAllocation(event.As<format::DriverFree>().key);
    if (freed != nullptr) change = -freed->size;
  }
  CollectiveTotals& totals = TotalsOf(call);
  if (event.kind == Kind::kDriverAlloc && !totals.growth_step) {
    totals.growth_step = event.step;
    totals.growth_stack = IsCall(event.scope) ? event.stack : open_.back().stack;
  }
  int64_t& growth = totals.driver_growth;
  growth = static_cast<int64_t>(static_cast<uint64_t>(growth) + change);
}

}  // namespace vramshim
