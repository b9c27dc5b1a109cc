#include "reader/input/kineto/events.h"

#include <algorithm>
#include <map>
#include <utility>

#include "reader/input/import/torch_steps.h"
#include "reader/input/kineto/contexts.h"
#include "recorder/operator_names.h"

namespace vramshim::kineto {
namespace {

using format::Kind;
using format::kUnknown;

// No real address is as high.
constexpr uint64_t kFirstMadeUpAddress = uint64_t{1} << 47;

// One device's blocks, as far as the trace shows them.
struct Ledger {
  // By address or, where the trace has none, by size. The latest is last.
  absl::flat_hash_map<uint64_t, std::vector<uint64_t>> live;
  std::optional<uint64_t> old_bytes;  // Allocated before the trace, and not seen to be freed.
  std::optional<uint64_t> reserved;
  const MemoryChange* latest = nullptr;
};

class EventMaker {
 public:
  explicit EventMaker(Trace& trace) : trace_(trace), contexts_(trace) {}

  TraceEvents Run() {
    std::ranges::stable_sort(trace_.changes, {}, &MemoryChange::time_ns);
    // At equal times, this order puts a change inside its scope and its step.
    AddScopeEdges(Kind::kScopeEnter);
    for (const MemoryChange& change : trace_.changes) AddChange(change);
    CloseLedgers();
    AddGpuTimes();
    AddScopeEdges(Kind::kScopeExit);
    AddSteps();
    return Arrange();
  }

 private:
  template <typename Fields>
  Event& Add(const Fields& fields, int64_t time_ns, uint8_t device, uint32_t thread,
             const Context& context) {
    Event& event = result_.events.emplace_back(Event::Of(fields));
    event.time_ns = time_ns;
    event.device = device;
    event.thread = thread;
    event.scope = context.scope;
    event.stack = context.stack;
    return event;
  }

  // Annotations, and the operators that no other operator called.
  bool HasEdges(size_t index) const {
    const Symbols& symbols = trace_.symbols;
    const Range& range = trace_.ranges[index];
    const std::string_view name = symbols.text(range.name);
    if (range.kind == RangeKind::kAnnotation) return !IsProfilerStep(name);
    if (range.kind == RangeKind::kPythonCall || !IsOperatorName(name)) return false;
    const Scope& caller = symbols.scope(symbols.scope(contexts_.Within(index).scope).parent);
    return caller.source != format::ScopeSource::kOperator ||
           !IsOperatorName(symbols.text(caller.name));
  }

  void AddScopeEdges(Kind kind) {
    const size_t count = trace_.ranges.size();
    for (size_t n = 0; n < count; ++n) {
      const size_t i = kind == Kind::kScopeEnter ? n : count - 1 - n;  // Inner ones end first.
      const Range& range = trace_.ranges[i];
      if (!HasEdges(i)) continue;
      Add(format::ScopeEnter{}, kind == Kind::kScopeEnter ? range.begin_ns : range.end_ns,
          format::kNoDevice, range.thread, contexts_.Within(i))
          .kind = kind;
    }
  }

  void AddChange(const MemoryChange& change) {
    Ledger& ledger = ledgers_[change.device];
    const Context context = contexts_.At(change.thread, change.time_ns);
    const auto add = [&](const auto& fields) -> Event& {
      return Add(fields, change.time_ns, change.device, change.thread, context);
    };
    if (ledger.latest == nullptr && change.allocated) {
      const auto before =
          static_cast<int64_t>(*change.allocated - (change.failed ? 0 : change.bytes));
      ledger.old_bytes = std::max<int64_t>(before, 0);
    }
    ledger.latest = &change;
    if (change.reserved && change.reserved != ledger.reserved) {
      ledger.reserved = change.reserved;
      add(format::AllocatorSample{kUnknown, *change.reserved, kUnknown});
    }
    const uint64_t size = std::abs(change.bytes);
    if (change.failed) {
      add(format::Oom{size, kUnknown, kUnknown, kUnknown});
      return;
    }
    result_.has_addresses &= change.address.has_value();
    result_.has_totals &= change.allocated.has_value();
    std::vector<uint64_t>& alike = ledger.live[change.address.value_or(size)];
    if (change.bytes > 0) {
      alike.push_back(AddressFor(change.address, size));
      add(format::BlockAlloc{alike.back(), size, size, kUnknown, kUnknown}).flags |=
          context.in_backward ? format::kInBackward : 0;
      return;
    }
    if (alike.empty()) {
      alike.push_back(AddressFor(change.address, size));
      AddOldBlock(alike.back(), size, change.device);
      if (ledger.old_bytes) *ledger.old_bytes -= std::min(*ledger.old_bytes, size);
    }
    add(format::BlockFree{alike.back()});
    alike.pop_back();
  }

  uint64_t AddressFor(std::optional<uint64_t> address, uint64_t size) {
    return address ? *address : std::exchange(made_up_address_, made_up_address_ + size);
  }

  void AddOldBlock(uint64_t address, uint64_t size, uint8_t device) {
    old_.push_back(Event::Of(format::BlockAlloc{address, size, size, kUnknown, kUnknown}));
    old_.back().device = device;
  }

  void CloseLedgers() {
    for (const auto& [device, ledger] : ledgers_) {
      if (const uint64_t bytes = ledger.old_bytes.value_or(0); bytes != 0) {
        AddOldBlock(AddressFor(std::nullopt, bytes), bytes, device);
      }
      const MemoryChange& latest = *ledger.latest;
      if (latest.allocated && latest.reserved) {
        Add(format::AllocatorTotals{*latest.allocated, *latest.reserved}, latest.time_ns, device,
            latest.thread, {});
      }
    }
  }

  // Work belongs to the operator that launched it. Not every trace gives a launch the thread
  // number of its operator, and not every trace has the operator's id on the work.
  void AddGpuTimes() {
    absl::flat_hash_map<int64_t, const Launch*> launches;
    for (const Launch& launch : trace_.launches) launches[launch.correlation] = &launch;
    absl::flat_hash_map<int64_t, size_t> operators;
    for (size_t i = 0; i < trace_.ranges.size(); ++i) {
      if (const int64_t id = trace_.ranges[i].external_id; id != 0) operators[id] = i;
    }
    for (const GpuWork& work : trace_.gpu_work) {
      Launch launch{work.time_ns, 0, 0};
      Context context;
      if (const auto found = launches.find(work.correlation); found != launches.end()) {
        launch = *found->second;
        context = contexts_.At(launch.thread, launch.time_ns);
      }
      if (const auto found = operators.find(work.external_id);
          !context.in_operator && work.external_id != work.correlation &&
          found != operators.end()) {
        launch.time_ns = trace_.ranges[found->second].begin_ns;
        context = contexts_.Within(found->second);
      }
      Add(format::OperatorTime{static_cast<uint64_t>(work.duration_ns)}, launch.time_ns,
          work.device, launch.thread, context);
    }
  }

  void AddSteps() {
    std::vector<NamedRange> ranges;
    for (const Range& range : trace_.ranges) {
      if (range.kind != RangeKind::kAnnotation) continue;
      ranges.push_back({trace_.symbols.text(range.name), range.begin_ns, range.end_ns});
    }
    std::vector<int64_t> allocation_times;
    for (const MemoryChange& change : trace_.changes) {
      if (change.bytes > 0) allocation_times.push_back(change.time_ns);
    }
    for (const int64_t time_ns : FindStepEnds(std::move(ranges), allocation_times)) {
      Add(format::StepEnd{}, time_ns, format::kNoDevice, 0, {});
    }
  }

  TraceEvents Arrange() {
    std::vector<Event>& events = result_.events;
    std::ranges::stable_sort(events, {}, &Event::time_ns);
    if (!events.empty()) result_.first_time_ns = events.front().time_ns;
    uint32_t step = 0;
    for (Event& event : events) {
      if (event.kind == Kind::kStepEnd) ++step;
      event.step = step;
      event.time_ns -= result_.first_time_ns;
    }
    result_.starts_late = !old_.empty() || !result_.has_totals;
    if (result_.starts_late) {
      old_.push_back(Event::Of(format::FullDetail{}));
      events.insert(events.begin(), old_.begin(), old_.end());
    }
    return std::move(result_);
  }

  Trace& trace_;
  Contexts contexts_;
  std::map<uint8_t, Ledger> ledgers_;
  std::vector<Event> old_;  // The blocks that were there when the trace began.
  uint64_t made_up_address_ = kFirstMadeUpAddress;
  TraceEvents result_;
};

}  // namespace

TraceEvents MakeEvents(Trace& trace) { return EventMaker(trace).Run(); }

}  // namespace vramshim::kineto
