#include "reader/analysis/leaks/growth.h"

#include <algorithm>
#include <map>
#include <optional>

#include "absl/strings/str_cat.h"
#include "reader/analysis/process.h"
#include "recorder/fact_names.h"

namespace vramshim {
namespace {

constexpr uint64_t kMinRises = 4;
constexpr uint64_t kMinConcatenations = 6;
constexpr uint64_t kMinHoard = 20;
constexpr uint64_t kMinFill = 3;
constexpr int64_t kSlowHoardNs = 1'000'000'000;

class Judge {
 public:
  Judge(const Tallies& tallies, const ProcessInfo& info, uint32_t steps, Occasion occasion)
      : tallies_(tallies),
        now_(tallies.now()),
        failed_(occasion == Occasion::kFailure),
        should_have_freed_(!failed_ && info.ending == Ending::kExited &&
                           !FindFact(info.facts, absl::StrCat(fact::kVersion, "python"))),
        model_ran_(tallies.last_backward()) {
    now_.step = steps;
    uint64_t most_rounds = 0;
    for (const Tally& tally : tallies.all()) most_rounds = std::max(most_rounds, tally.rounds);
    for (const Tally& tally : tallies.all()) {
      if (2 * tally.rounds >= most_rounds) loop_end_ = std::max(loop_end_, tally.last_activity);
      NoteWork(tally);
      if (tally.carried || tally.rounds <= kMinConcatenations) continue;
      const uint64_t latest = std::max(tally.request, tally.previous_request);
      if (2 * tally.larger_rounds >= tally.rounds && latest > tally.first_request) {
        swelling_ = std::max(swelling_, latest - tally.first_request);
      }
    }
  }

  std::optional<Growth> Assess(const Tally& tally) const {
    if (tally.backs_segments) return std::nullopt;
    std::optional<Growth> growth;
    if (tally.carried && !IsOneLongPass(tally)) {
      growth = Pile(tally);
      if (!growth && failed_) growth = Climb(tally);
      if (!growth) growth = Concatenation(tally);
    }
    if (!growth && failed_) growth = Fill(tally);
    if (!growth || growth->rise.to.bytes <= growth->rise.from.bytes) return std::nullopt;
    growth->tally = &tally;
    const Holding held = HeldInTheEnd(tally, growth->rise);
    growth->bytes = held.bytes;
    growth->blocks = held.blocks;
    if (WasAsLargeLongAgo(tally, *growth) || IsSettingUp(*growth)) return std::nullopt;
    growth->is_joined = !failed_ && tally.layer == Layer::kAllocator && WasJoined(*growth);
    return growth;
  }

  // Each step may run another stack, as a notebook's cells or a recursion do, or make more blocks
  // in one pass than the step before. The floor is shared out among such stacks.
  void AddScattered(int device, const Floors& floors, std::vector<Growth>& found) const {
    const std::optional<Rise> floor = FindRisingFloor(floors.levels(), &Holding::bytes);
    if (!floor || floor->to.step <= floor->from.step) return;
    const uint64_t risen = floor->to.bytes - floor->from.bytes;
    uint64_t explained = 0;
    for (const Growth& growth : found) {
      if (growth.tally->device == device) explained += growth.bytes;
    }
    if (explained > risen / 4) return;
    std::vector<Growth> scattered;
    uint64_t held = 0;
    for (const Tally& tally : tallies_.all()) {
      if (tally.device != device || tally.layer != Layer::kAllocator || tally.bytes == 0 ||
          tally.statement.work == Work::kOptimizer ||
          std::ranges::count(found, &tally, &Growth::tally) != 0) {
        continue;
      }
      const bool is_left_behind =
          tally.first_activity > floor->from.activity && tally.step < now_.step;
      const bool makes_ever_more = tally.rounds >= kMinConcatenations &&
                                   tally.request <= tally.first_request &&
                                   2 * tally.blocks * tally.rounds >= 3 * tally.allocations &&
                                   tally.blocks >= kMinConcatenations;
      if (!is_left_behind && !makes_ever_more) continue;
      scattered.push_back(
          {&tally, Pattern::kScattered, *floor, tally.bytes, tally.blocks, floor->from});
      held += tally.bytes;
    }
    if (held < risen / 2) return;
    for (Growth& growth : scattered) {
      const double share = static_cast<double>(growth.bytes) / static_cast<double>(held);
      growth.rise.to.bytes =
          floor->from.bytes + static_cast<uint64_t>(share * static_cast<double>(risen));
      found.push_back(growth);
    }
  }

 private:
  void NoteWork(const Tally& tally) {
    if (tally.backs_segments) return;
    live_bytes_[tally.device] += tally.bytes;
    if (tally.statement.work == Work::kForward) {
      model_ran_ = std::max(model_ran_, tally.last_activity);
    } else if (IsOfWeights(tally) && (!tally.carried || tally.carried->blocks.count < 2)) {
      weights_ += std::max(tally.bytes, tally.bytes_before_step);
    }
  }

  static bool IsOfWeights(const Tally& tally) {
    return tally.statement.work == Work::kBuilding || tally.statement.work == Work::kLoading;
  }

  // What grows towards a known end: a model that is being put together, the data or the cache of
  // one that has yet to run, and state for parameters that are used only now and then.
  bool IsSettingUp(const Growth& growth) const {
    const Tally& tally = *growth.tally;
    if (tally.statement.work == Work::kOptimizer) return growth.bytes <= weights_;
    if (tally.carried && !SpansSteps(growth.rise) &&
        (CapturesEachSize(growth) || ReplacesWeights(growth))) {
      return true;
    }
    if (SpansSteps(growth.rise) || model_ran_ > growth.since.activity) return false;
    return IsOfWeights(tally) || (growth.pattern == Pattern::kHoard && model_ran_ == 0 &&
                                  weights_ != 0 && tally.layer == Layer::kAllocator);
  }

  // A server captures a graph for each batch size in order, and keeps its inputs and outputs.
  bool CapturesEachSize(const Growth& growth) const {
    const Records& records = growth.tally->carried->blocks;
    bool captures = false;
    bool is_in_order = false;
    for (const Tally& other : tallies_.all()) {
      if (other.rounds < kMinRises || other.first_activity > growth.rise.from.activity ||
          other.last_activity + records.longest_activity < records.last.activity) {
        continue;
      }
      captures |= other.in_private_pool;
      // Any line will do, since a workspace may hide the sizes of those that are captured.
      const auto [least, most] = std::minmax(other.first_request, other.request);
      is_in_order |= most >= other.request_most && most / 2 >= least && !other.backs_segments;
    }
    return captures && is_in_order;
  }

  // Weights that were made beforehand go as fast as these come, as when a model is quantised.
  bool ReplacesWeights(const Growth& growth) const {
    const Carried& carried = *growth.tally->carried;
    const uint64_t gone = carried.built_freed_at_last - carried.built_freed_at_first;
    return gone >= carried.blocks.last.bytes -
                       std::min(carried.blocks.last.bytes, carried.blocks.first.bytes) &&
           gone != 0 && std::ranges::none_of(tallies_.all(), [&](const Tally& other) {
             return IsOfWeights(other) && other.last_activity >= growth.since.activity;
           });
  }

  // Backward has always freed these, and they piled up only in the step that failed.
  bool IsOneLongPass(const Tally& tally) const {
    return failed_ && tally.freed_in_backward && now_.step != 0 && tally.step == now_.step &&
           tally.bytes_before_step <= tally.bytes / 4 &&
           tally.carried->blocks.first.step < now_.step;
  }

  bool WasJoined(const Growth& growth) const {
    return std::ranges::any_of(tallies_.all(), [&](const Tally& other) {
      return other.first_activity >= growth.tally->last_activity && &other != growth.tally &&
             !other.backs_segments && other.request >= growth.bytes - (growth.bytes / 8);
    });
  }

  // One line is repeated too few times to show as a loop, frees nothing, and fills the device.
  std::optional<Growth> Fill(const Tally& tally) const {
    if (tally.statement.work != Work::kPlain || tally.stack == 0 || tally.blocks < kMinFill ||
        tally.blocks != tally.allocations || 2 * tally.bytes < live_bytes_.at(tally.device) ||
        now_.activity - tally.first_activity > 4 * tally.blocks || MayBeFirstForward(tally)) {
      return std::nullopt;
    }
    const Holding from{.activity = tally.first_activity, .step = now_.step};
    const Holding to{tally.bytes, tally.blocks, tally.blocks, now_.activity, 0, now_.step};
    return Growth{.pattern = Pattern::kHoard, .rise = {from, to}, .since = from};
  }

  // A failure may come before the round that would have set the second record.
  Records RecordsOfBlocks(const Tally& tally) const {
    Records records = tally.carried->blocks;
    const Holding& latest = tally.carried->latest;
    if (failed_ && records.count == 1 && latest.step < now_.step &&
        latest.round == records.last.round && tally.blocks == 2 * latest.blocks) {
      records.Add(
          {tally.bytes, tally.blocks, latest.round + 1, now_.activity, now_.time_ns, now_.step},
          &Holding::blocks);
    }
    return records;
  }

  static Rise RiseOf(const Records& records) {
    return {records.count >= kMinRises ? records.second : records.first, records.last};
  }

  bool EnoughRises(const Records& records) const {
    const bool by_step = SpansSteps({records.first, records.last});
    if (failed_ && by_step) return records.count >= 2;
    return records.count >= (by_step && records.longest_steps > 1 ? kMinRises - 1 : kMinRises);
  }

  // It holds most of the device, and other statements ran between its rounds, so they were real.
  bool FilledInFewRounds(const Tally& tally) const {
    const Records& records = tally.carried->blocks;
    if (!failed_ || records.count < 2 || tally.blocks < kMinFill || records.deepest_fall != 0 ||
        tally.statement.work != Work::kForward || 2 * tally.bytes < live_bytes_.at(tally.device)) {
      return false;
    }
    return std::ranges::any_of(tallies_.all(), [&](const Tally& other) {
      return other.statement.stack != tally.statement.stack && !other.backs_segments &&
             other.rounds >= kMinFill && other.last_activity > records.second.activity;
    });
  }

  // The program has gone on for much longer than it ever took to set the next record.
  bool LevelledOff(const Tally& tally, const Records& records) const {
    const Holding& last = records.last;
    if (tally.carried->latest.round > last.round + (2 * records.longest_rounds) + 1) return true;
    // One that rose in every round has stopped if it misses two.
    if (!failed_ && records.longest_rounds == 1 && tally.carried->latest.round > last.round + 1) {
      return true;
    }
    if (SpansSteps({records.first, last})) {
      return now_.step > uint64_t{last.step} + (2 * uint64_t{records.longest_steps}) + 1;
    }
    if (loop_end_ > last.activity + (3 * records.longest_activity) + 1) return true;
    const uint64_t epilogue = (last.activity - records.first.activity) / 8;
    return now_.step > last.step + 1 ||
           now_.activity - last.activity > (2 * records.longest_activity) + epilogue;
  }

  // A cache that fills by chance gains less and less.
  bool SlowsDown(const Tally& tally, const Records& records, Measure measure) const {
    const bool by_step = SpansSteps({records.first, records.last});
    const auto clock = [&](const Holding& level) -> uint64_t {
      return by_step ? level.step : level.activity;
    };
    const uint64_t middle = (clock(records.first) + clock(now_)) / 2;
    uint64_t midway = records.first.*measure;
    for (const Holding& level : tally.carried->floors.levels()) {
      if (clock(level) < middle) midway = std::max(midway, level.*measure);
    }
    return 2 * (records.last.*measure - midway) < midway - records.first.*measure;
  }

  // Before any backward pass, a loop over layers keeps its activations just as a loop over
  // batches would. Only the second goes through the parameters more than once.
  bool MayBeFirstForward(const Tally& tally) const {
    if ((tally.flags & format::kGradEnabled) == 0 || tallies_.last_backward() != 0 ||
        IsOfWeights(tally)) {
      return false;
    }
    uint64_t parameters = 0;
    uint64_t in_layers = 0;
    for (const Tally& other : tallies_.all()) {
      if (other.layer != Layer::kAllocator) continue;
      if (other.statement.work == Work::kBuilding) parameters += other.blocks;
      if (other.statement.work == Work::kForward) in_layers += other.allocations;
    }
    return in_layers != 0 && in_layers < 2 * parameters;
  }

  std::optional<Growth> Pile(const Tally& tally) const {
    const Carried& carried = *tally.carried;
    const Records records = RecordsOfBlocks(tally);
    if (!(EnoughRises(records) || FilledInFewRounds(tally)) || LevelledOff(tally, records)) {
      return std::nullopt;
    }
    Growth growth{.rise = RiseOf(records), .since = records.first};
    if (4 * records.deepest_fall > records.last.blocks - records.first.blocks) {
      const std::optional<Rise> floor = FindRisingFloor(carried.floors.levels(), &Holding::blocks);
      // The teeth of a saw must be much shorter than the stretch that shows a rising floor.
      if (!floor || floor->to.blocks - floor->from.blocks < records.deepest_fall / 2) {
        return std::nullopt;
      }
      growth.rise = *floor;
    } else if (!failed_ && SlowsDown(tally, records, &Holding::blocks)) {
      return std::nullopt;
    }
    if (SpansSteps(growth.rise)) return growth;
    if (failed_ && MayBeFirstForward(tally)) return std::nullopt;
    const bool works = 2 * (carried.frees_at_last - carried.frees_at_first) >= records.count;
    if (works || tally.statement.work == Work::kForward) return growth;
    const bool is_slow = records.last.time_ns - records.first.time_ns >= kSlowHoardNs;
    const bool is_abandoned = should_have_freed_ && tally.blocks == tally.allocations;
    if (records.count < kMinHoard || !(failed_ || is_slow || is_abandoned)) return std::nullopt;
    growth.pattern = Pattern::kHoard;
    return growth;
  }

  // It has let go before, but this time the device filled first.
  std::optional<Growth> Climb(const Tally& tally) const {
    const Records& climb = tally.carried->climb;
    if (climb.count < kMinRises || climb.count == tally.carried->blocks.count ||
        climb.first.round == tally.carried->blocks.first.round || LevelledOff(tally, climb) ||
        (tally.freed_in_backward && !SpansSteps({climb.first, climb.last}))) {
      return std::nullopt;
    }
    return Growth{.rise = RiseOf(climb), .since = climb.first};
  }

  std::optional<Growth> Concatenation(const Tally& tally) const {
    const Carried& carried = *tally.carried;
    const Records& records = carried.bytes;
    if (records.count < (failed_ ? kMinRises : kMinConcatenations) ||
        carried.blocks.count >= kMinRises || LevelledOff(tally, records)) {
      return std::nullopt;
    }
    const uint64_t grown = records.last.bytes - records.first.bytes;
    const bool is_steady =
        4 * records.deepest_fall <= grown || (failed_ && 4 * records.count >= tally.rounds &&
                                              4 * tally.larger_rounds >= 3 * tally.rounds);
    // When inputs get longer, temporaries grow along with what is held over.
    const bool is_alone = 4 * swelling_ * records.last.blocks < grown;
    if (!is_steady || !is_alone || grown < records.first.bytes ||
        (!failed_ && SlowsDown(tally, records, &Holding::bytes))) {
      return std::nullopt;
    }
    return Growth{
        .pattern = Pattern::kConcatenation, .rise = RiseOf(records), .since = records.first};
  }

  // Programs free everything as they end, so this looks just before that.
  Holding HeldInTheEnd(const Tally& tally, const Rise& rise) const {
    const Holding live{tally.bytes, tally.blocks};
    if (failed_) return live;
    const Holding at_last_step =
        tally.step == now_.step ? Holding{tally.bytes_before_step, tally.blocks_before_step} : live;
    return SpansSteps(rise) && at_last_step.bytes != 0 ? at_last_step : tally.carried->latest;
  }

  // A checkpoint keeps only the blocks that survive, so in it a full queue seems to be filling.
  bool WasAsLargeLongAgo(const Tally& tally, const Growth& growth) const {
    return tally.summarized && tally.summarized->bytes >= growth.bytes - (growth.bytes / 16) &&
           tally.summarized->time_ns < growth.since.time_ns;
  }

  const Tallies& tallies_;
  Holding now_;
  bool failed_;
  bool should_have_freed_;  // Python leaves its memory to the exit as a matter of course.
  uint64_t model_ran_;      // When a model last did, by the clock `activity`.
  uint64_t weights_ = 0;    // Of the models that were built once.
  std::map<int, uint64_t> live_bytes_;  // By device.
  uint64_t loop_end_ = 0;               // When the busiest lines last ran, by the clock `activity`.
  uint64_t swelling_ = 0;               // The most that any temporary's request has grown.
};

}  // namespace

std::vector<Growth> FindGrowth(const Tallies& tallies, const ProcessInfo& info, uint32_t steps,
                               Occasion occasion) {
  const Judge judge(tallies, info, steps, occasion);
  std::vector<Growth> found;
  for (const Tally& tally : tallies.all()) {
    if (const std::optional<Growth> growth = judge.Assess(tally)) found.push_back(*growth);
  }
  if (occasion == Occasion::kFailure && !info.trimmed) {
    for (const auto& [device, gauges] : tallies.gauges()) {
      judge.AddScattered(device, gauges.allocated, found);
    }
  }
  return found;
}

}  // namespace vramshim
