#include "reader/analysis/training/find_steps.h"

#include <algorithm>
#include <map>
#include <span>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "reader/analysis/leaks/passes.h"
#include "reader/analysis/process.h"

namespace vramshim {
namespace {

// The main loop is the one whose statements, which all run equally often, allocate the most.
class LoopFinder {
 public:
  LoopFinder(const Symbols& symbols, bool has_allocator)
      : symbols_(symbols), has_allocator_(has_allocator) {}

  void Observe(const Event& event, const Model& model) {
    const bool is_block = event.kind == format::Kind::kBlockAlloc;
    if (!is_block && (event.kind != format::Kind::kDriverAlloc || has_allocator_)) return;
    if (model.thinned() || model.steps() != 0) return;
    const auto [known, added] = statement_of_.try_emplace(event.stack);
    if (added) known->second = StatementOf(symbols_, event.stack);
    const uint64_t size = event.fields[1];
    const uint64_t pass = passes_.Note(event, known->second, size);
    Runs& runs = runs_[known->second.stack];
    if (std::exchange(runs.latest_pass, pass) != pass) runs.passes.push_back(model.now().position);
    if (std::exchange(latest_statement_, known->second.stack) != known->second.stack) {
      runs.turns.push_back(model.now().position);
    }
    runs.bytes += static_cast<double>(size);
  }

  // Of each iteration but the last, which is not known to have ended.
  std::vector<Position> Ends() const {
    std::vector<Position> ends = EndsBy(&Runs::turns);
    return ends.empty() ? EndsBy(&Runs::passes) : ends;
  }

 private:
  // Each start is just before its first allocation.
  struct Runs {
    std::vector<Position> turns;   // After another statement.
    std::vector<Position> passes;  // Or after itself, for a loop of one statement.
    uint64_t latest_pass = 0;
    double bytes = 0;
  };

  std::vector<Position> EndsBy(std::vector<Position> Runs::* member) const {
    constexpr size_t kFewestIterations = 3;
    std::map<size_t, double> bytes_by_count;
    for (const auto& [stack, runs] : runs_) {
      const size_t count = (runs.*member).size();
      if (count >= kFewestIterations) bytes_by_count[count] += runs.bytes;
    }
    if (bytes_by_count.empty()) return {};
    const size_t count = std::ranges::max_element(bytes_by_count, {}, [](const auto& each) {
                           return each.second;
                         })->first;
    // A failure may have cut the last iteration short, after its first statements.
    std::span<const Position> opener;
    for (const auto& [stack, runs] : runs_) {
      const std::vector<Position>& starts = runs.*member;
      if (starts.size() != count && starts.size() != count + 1) continue;
      if (opener.empty() || starts[1] < opener[1]) opener = starts;
    }
    return {opener.begin() + 1, opener.end()};
  }

  const Symbols& symbols_;
  bool has_allocator_;
  Passes passes_;
  std::optional<StackId> latest_statement_;
  absl::flat_hash_map<StackId, Statement> statement_of_;
  absl::flat_hash_map<StackId, Runs> runs_;  // By statement.
};

absl::StatusOr<FoundSteps> Tabulate(const Reading& reading, std::optional<int> device,
                                    std::vector<Position> ends, LoopFinder* loop) {
  const ProcessInfo& info = reading.source.info();
  Phases phases(reading.symbols, info);
  StepTableBuilder builder(phases, info, device, std::move(ends));
  const auto model = Replay(reading, [&](const Event& event, const Model& so_far) {
    phases.Observe(event, so_far);
    builder.Observe(event, so_far);
    if (loop != nullptr) loop->Observe(event, so_far);
    return true;
  });
  if (!model.ok()) return model.status();
  return FoundSteps{builder.Finish(**model), AssessCoverage(reading.source, model->get())};
}

}  // namespace

absl::StatusOr<FoundSteps> FindSteps(const Reading& reading, std::optional<int> device) {
  const ProcessInfo& info = reading.source.info();
  LoopFinder loop(reading.symbols, LayerIsOn(info, "allocator"));
  absl::StatusOr<FoundSteps> found = Tabulate(reading, device, {}, &loop);
  if (!found.ok()) return found;
  if (device && found->table.devices.empty()) {
    return absl::NotFoundError(absl::StrCat(ProcessName(info), " did not use GPU ", *device, "."));
  }
  const std::vector<Step>& steps = found->table.steps;
  if (steps.size() != 1 || steps[0].complete || steps[0].end.step != 0) return found;
  std::vector<Position> ends = loop.Ends();
  return ends.empty() ? found : Tabulate(reading, device, std::move(ends), nullptr);
}

}  // namespace vramshim
