#include "reader/analysis/leaks/growth.h"

#include <algorithm>
#include <optional>

namespace vramshim {
namespace {

constexpr uint64_t kMinRises = 4;
constexpr uint64_t kMinConcatenations = 6;
constexpr uint64_t kMinHoard = 20;
constexpr int64_t kSlowHoardNs = 1'000'000'000;

class Judge {
 public:
  Judge(const Tallies& tallies, uint32_t steps, Occasion occasion)
      : tallies_(tallies), now_(tallies.now()), failed_(occasion == Occasion::kFailure) {
    now_.step = steps;
    uint64_t most_rounds = 0;
    for (const Tally& tally : tallies.all()) most_rounds = std::max(most_rounds, tally.rounds);
    for (const Tally& tally : tallies.all()) {
      if (2 * tally.rounds >= most_rounds) loop_end_ = std::max(loop_end_, tally.last_activity);
      if (tally.carried || tally.rounds <= kMinConcatenations) continue;
      const uint64_t latest = std::max(tally.request, tally.previous_request);
      if (2 * tally.larger_rounds >= tally.rounds && latest > tally.first_request) {
        swelling_ = std::max(swelling_, latest - tally.first_request);
      }
    }
  }

  std::optional<Growth> Assess(const Tally& tally) const {
    if (!tally.carried || tally.backs_segments) return std::nullopt;
    std::optional<Growth> growth = Pile(tally);
    if (!growth && failed_) growth = Climb(tally);
    if (!growth) growth = Concatenation(tally);
    if (!growth || growth->rise.to.bytes <= growth->rise.from.bytes) return std::nullopt;
    growth->tally = &tally;
    growth->bytes = failed_ ? tally.bytes : HeldInTheEnd(tally, growth->rise);
    if (WasAsLargeLongAgo(tally, *growth)) return std::nullopt;
    return growth;
  }

 private:
  static Rise RiseOf(const Records& records) {
    return {records.count >= kMinRises ? records.second : records.first, records.last};
  }

  bool EnoughRises(const Records& records) const {
    const bool by_step = SpansSteps({records.first, records.last});
    if (failed_ && by_step) return records.count >= 2;
    return records.count >= (by_step && records.longest_steps > 1 ? kMinRises - 1 : kMinRises);
  }

  // The program has gone on for much longer than it ever took to set the next record.
  bool LevelledOff(const Tally& tally, const Records& records) const {
    const Holding& last = records.last;
    if (tally.carried->latest.round > last.round + (2 * records.longest_rounds) + 1) return true;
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
    if ((tally.flags & format::kGradEnabled) == 0 || tallies_.last_backward() != 0) return false;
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
    const Records& records = carried.blocks;
    if (!EnoughRises(records) || LevelledOff(tally, records)) return std::nullopt;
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
    if (records.count < kMinHoard || !(failed_ || is_slow)) return std::nullopt;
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
  uint64_t HeldInTheEnd(const Tally& tally, const Rise& rise) const {
    const uint64_t at_last_step = tally.step == now_.step ? tally.bytes_before_step : tally.bytes;
    return SpansSteps(rise) && at_last_step != 0 ? at_last_step : tally.carried->latest.bytes;
  }

  // A checkpoint keeps only the blocks that survive, so in it a full queue seems to be filling.
  bool WasAsLargeLongAgo(const Tally& tally, const Growth& growth) const {
    return tally.summarized && tally.summarized->bytes >= growth.bytes - (growth.bytes / 16) &&
           tally.summarized->time_ns < growth.since.time_ns;
  }

  const Tallies& tallies_;
  Holding now_;
  bool failed_;
  uint64_t loop_end_ = 0;  // When the busiest lines last ran, by the clock `activity`.
  uint64_t swelling_ = 0;  // The most that any temporary's request has grown.
};

}  // namespace

std::vector<Growth> FindGrowth(const Tallies& tallies, uint32_t steps, Occasion occasion) {
  const Judge judge(tallies, steps, occasion);
  std::vector<Growth> found;
  for (const Tally& tally : tallies.all()) {
    if (const std::optional<Growth> growth = judge.Assess(tally)) found.push_back(*growth);
  }
  return found;
}

}  // namespace vramshim
