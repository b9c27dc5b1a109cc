// A leak is memory that outlives the iteration that made it, again and again, in a loop that is
// still running, with nothing that gives it back.
//
// Each time that a stack begins a round, the tallies note what it still holds from earlier ones:
//
//     for batch in loader:                    # carried at each round:  0, 1, 2, 3, ...
//         seen.append(model(batch))           # a leak
//         last = model(batch)                 #                         0, 1, 1, 1, ...  none
//
// A level that beats all before it is a record. The sections below ask the definition's first three
// questions of those records, in its order, and bounds.h asks the last.
#include "reader/analysis/evidence/growth/growth.h"

#include <algorithm>
#include <bit>
#include <optional>

#include "reader/analysis/evidence/growth/bounds.h"

namespace vramshim {
namespace {

// With no work in between, fewer blocks than this are a table that is being set up.
constexpr uint64_t kMinHoard = 20;
// Setting up takes less than this, so a slower hoard is made by a loop that waits for something.
constexpr int64_t kSlowHoardNs = 1'000'000'000;
// A tensor that is extended spends most of its rounds above this part of its last size.
constexpr uint64_t kLeap = 8;
// A request that is in flight holds an input and an output of each line, and its thread may have
// a workspace.
constexpr uint64_t kBlocksOfAThread = 3;

// Does it outlive its iteration? Not if the rounds are parts of one.

// Layers that share a stack look like batches. But one pass uses each weight once, and a layer
// makes fewer than two tensors for each of its own. After a backward pass there is no doubt.
bool MayBeLayersOfOnePass(const Tally& tally, const WholeRun& run) {
  const bool builds_graph = (tally.flags & format::kGradEnabled) != 0;
  const bool has_run_alone = run.tallies.program().loops().TurnsOf(tally.statement) == 1;
  return run.tallies.last_backward() == 0 && !MakesWeights(tally.statement.activity) &&
         (builds_graph || has_run_alone) && run.allocations_in_models != 0 &&
         run.allocations_in_models < 2 * run.weight_blocks;
}

// Backward has always freed these, and they piled up only in the step that failed.
bool IsOneLongStep(const Tally& tally, const WholeRun& run) {
  const uint32_t step = run.now.step;
  return run.failed && tally.freed_in_backward && step != 0 && tally.step == step &&
         tally.bytes_before_step <= tally.bytes / 4 && tally.carried->blocks.first.step < step;
}

// Threads that run the line at the same time each hold their own. Once a few dozen have come and
// gone, nothing more can be told of them, and their number stands still as a leak passes it.
bool IsHeldByThreads(const Tally& tally, uint64_t blocks) {
  const uint64_t threads = std::popcount(tally.lanes);
  return threads > 1 && blocks <= kBlocksOfAThread * threads;
}

// When inputs get longer, so does a variable that is replaced in each round. But temporaries then
// grow along with it, and a model's output along with its input.
bool OthersGrowToo(const Tally& tally, const Records& records, const WholeRun& run) {
  const uint64_t grown = (records.last.bytes - records.first.bytes) / records.last.blocks;
  return std::ranges::any_of(run.swelling, [&](const auto& each) {
    const auto& [other, by] = each;
    const bool is_other_end = (other->statement.activity == Activity::kForward) !=
                              (tally.statement.activity == Activity::kForward);
    return other != &tally && (!other->carried || is_other_end) && 4 * by >= grown &&
           2 * other->larger_rounds >= std::min(records.count, other->rounds);
  });
}

// Again and again?

// A failure may come before the round that would have set the second record.
Records RecordsOfBlocks(const Tally& tally, const WholeRun& run) {
  Records records = tally.carried->blocks;
  const Holding& latest = tally.carried->latest;
  if (run.failed && records.count == 1 && latest.step < run.now.step &&
      latest.round == records.last.round && tally.blocks == 2 * latest.blocks) {
    Holding level = run.now;
    level.bytes = tally.bytes;
    level.blocks = tally.blocks;
    level.round = latest.round + 1;
    records.Add(level, &Holding::blocks);
  }
  return records;
}

// A failure cuts a run short, so two records do if the rounds are beyond doubt: they are steps, or
// calls of a model with other statements between, which have filled the device.
bool RisesOftenEnough(const Tally& tally, const Records& records, const WholeRun& run) {
  const bool by_step = SpansSteps({records.first, records.last});
  const bool filled_in_turns =
      tally.statement.activity == Activity::kForward && records.deepest_fall == 0 &&
      run.tallies.program().loops().TurnsOf(tally.statement) >= kFewestIterations &&
      tally.blocks >= kFewestIterations && run.HoldsMostOfItsDevice(tally);
  if (run.failed && (by_step || filled_in_turns)) return records.count >= 2;
  // No prefetch waits several steps for its next block.
  return records.count >= (by_step && records.longest_steps > 1 ? kMinRises - 1 : kMinRises);
}

// In a loop that is still running?

// The program has gone on for about twice as long as it ever took to set the next record.
bool HasLevelledOff(const Tally& tally, const Records& records, const WholeRun& run) {
  const Holding& last = records.last;
  const Holding& now = run.now;
  if (tally.carried->latest.round > last.round + (2 * records.longest_rounds) + 1) return true;
  // One that rose in every round has stopped if it misses two.
  if (!run.failed && records.longest_rounds == 1 && tally.carried->latest.round > last.round + 1) {
    return true;
  }
  if (SpansSteps({records.first, last})) {
    return now.step > uint64_t{last.step} + (2 * uint64_t{records.longest_steps}) + 1;
  }
  if (run.loop_end > last.activity + (3 * records.longest_activity) + 1) return true;
  const uint64_t epilogue = (last.activity - records.first.activity) / 8;
  return now.step > last.step + 1 ||
         now.activity - last.activity > (2 * records.longest_activity) + epilogue;
}

// A cache that fills by chance gains less than half as much in the second half of the run.
bool SlowsDown(const Tally& tally, const Records& records, Measure measure, const WholeRun& run) {
  const bool by_step = SpansSteps({records.first, records.last});
  const auto clock = [&](const Holding& level) -> uint64_t {
    return by_step ? level.step : level.activity;
  };
  const uint64_t middle = (clock(records.first) + clock(run.now)) / 2;
  uint64_t midway = records.first.*measure;
  for (const Holding& level : tally.carried->floors.levels()) {
    if (clock(level) < middle) midway = std::max(midway, level.*measure);
  }
  return !run.failed && 2 * (records.last.*measure - midway) < midway - records.first.*measure;
}

// An iteration does some work, and so frees something. Blocks that merely pile up are a hoard.
bool WorksBetweenRounds(const Tally& tally, const Records& records) {
  const Carried& carried = *tally.carried;
  return tally.statement.activity == Activity::kForward ||
         2 * (carried.frees_at_last - carried.frees_at_first) >= records.count;
}

// The shapes that growth takes.

Rise RiseOf(const Records& records) {
  return {records.count >= kMinRises ? records.second : records.first, records.last};
}

std::optional<Growth> FindPile(const Tally& tally, const WholeRun& run) {
  const Carried& carried = *tally.carried;
  // What only the cycle collector has given back piles up anew after each of its runs.
  const Records records =
      run.failed && tally.collected != 0 ? carried.climb : RecordsOfBlocks(tally, run);
  if (!RisesOftenEnough(tally, records, run) || HasLevelledOff(tally, records, run) ||
      IsHeldByThreads(tally, records.last.blocks)) {
    return std::nullopt;
  }
  Growth growth{.rise = RiseOf(records), .since = records.first};
  if (kFallDivisor * records.deepest_fall > records.last.blocks - records.first.blocks) {
    const std::optional<Rise> floor = FindRisingFloor(carried.floors.levels(), &Holding::blocks);
    // The teeth of a saw must be much shorter than the stretch that shows a rising floor.
    if (!floor || floor->to.blocks - floor->from.blocks < records.deepest_fall / 2) {
      return std::nullopt;
    }
    growth.rise = *floor;
  } else if (SlowsDown(tally, records, &Holding::blocks, run)) {
    return std::nullopt;
  }
  if (SpansSteps(growth.rise)) return growth;
  if (MayBeLayersOfOnePass(tally, run)) return std::nullopt;
  if (WorksBetweenRounds(tally, records)) return growth;
  const bool is_slow = records.last.time_ns - records.first.time_ns >= kSlowHoardNs;
  const bool is_abandoned = run.should_have_freed && tally.blocks == tally.allocations;
  if (records.count < kMinHoard || !(run.failed || is_slow || is_abandoned)) return {};
  growth.pattern = Pattern::kHoard;
  return growth;
}

std::optional<Growth> FindConcatenation(const Tally& tally, const WholeRun& run) {
  const Carried& carried = *tally.carried;
  const Records& records = carried.bytes;
  if (records.count < (run.failed ? kMinRises : kMinConcatenations) ||
      carried.blocks.count >= kMinRises || HasLevelledOff(tally, records, run)) {
    return std::nullopt;
  }
  // A leap at the end is an unusual input. What grows piece by piece was half as large midway.
  const std::vector<Holding>& levels = carried.floors.levels();
  const auto is_near = [&](const Holding& level) {
    return level.bytes >= records.last.bytes / kLeap;
  };
  if (3 * static_cast<size_t>(std::ranges::count_if(levels, is_near)) < levels.size()) return {};
  // Requests of several sizes that are in flight set records too.
  if (records.last.blocks > 1 && IsHeldByThreads(tally, records.last.blocks)) return std::nullopt;
  const uint64_t grown = records.last.bytes - records.first.bytes;
  // It doubles, unless its start was trimmed away. Then it has to grow in most rounds.
  const bool grows_enough = grown >= records.first.bytes || 2 * records.count >= tally.rounds;
  if (kFallDivisor * records.deepest_fall > grown || !grows_enough ||
      SlowsDown(tally, records, &Holding::bytes, run)) {
    return std::nullopt;
  }
  return Growth{.pattern = Pattern::kConcatenation,
                .rise = RiseOf(records),
                .since = records.first,
                .others_grow_too = OthersGrowToo(tally, records, run)};
}

// One line is repeated too few times to show as a loop, frees nothing, and fills the device.
std::optional<Growth> FindFill(const Tally& tally, const WholeRun& run) {
  const Holding& now = run.now;
  if (tally.statement.activity != Activity::kNone || tally.stack == 0 ||
      tally.blocks < kFewestIterations || tally.blocks != tally.allocations ||
      !run.HoldsMostOfItsDevice(tally) || IsHeldByThreads(tally, tally.blocks) ||
      now.activity - tally.first_activity > 4 * tally.blocks || MayBeLayersOfOnePass(tally, run)) {
    return std::nullopt;
  }
  const Holding from{.activity = tally.first_activity, .step = now.step};
  const Holding to{tally.bytes, tally.blocks, tally.blocks, now.activity, 0, now.step};
  return Growth{.pattern = Pattern::kHoard, .rise = {from, to}, .since = from};
}

// Programs free everything as they end, so this looks just before that.
Holding HeldInTheEnd(const Tally& tally, const Rise& rise, const WholeRun& run) {
  const Holding live{tally.bytes, tally.blocks};
  if (run.failed) return live;
  const Holding at_last_step = tally.step == run.now.step
                                   ? Holding{tally.bytes_before_step, tally.blocks_before_step}
                                   : live;
  if (!tally.carried) return at_last_step;
  return SpansSteps(rise) && at_last_step.bytes != 0 ? at_last_step : tally.carried->latest;
}

std::optional<Growth> Assess(const Tally& tally, const WholeRun& run) {
  if (tally.backs_segments) return std::nullopt;
  std::optional<Growth> growth;
  if (tally.carried && !IsOneLongStep(tally, run)) {
    growth = FindPile(tally, run);
    if (!growth) growth = FindConcatenation(tally, run);
  }
  if (!growth && run.failed) growth = FindFill(tally, run);
  if (!growth || growth->rise.to.bytes <= growth->rise.from.bytes) return std::nullopt;
  growth->tally = &tally;
  const Holding held = HeldInTheEnd(tally, growth->rise, run);
  growth->bytes = held.bytes;
  growth->blocks = held.blocks;
  if (WasGivenBackBeforeTrimming(*growth) || HasKnownEnd(*growth, run)) return {};
  growth->may_be_refill = MayHaveBeenGivenBack(*growth, run);
  // What each step adds has no end in sight, even if it is used at last. Models have.
  const bool is_per_step = SpansSteps(growth->rise);
  growth->is_joined =
      tally.layer == Layer::kAllocator &&
      ((!is_per_step && WasJoined(*growth, run)) ||
       ((!is_per_step || IsLasting(tally.statement.activity)) && WasGoneThrough(*growth, run)));
  return growth;
}

// Each step may run another stack, as a notebook's cells or a recursion do, or make more blocks in
// one pass than the step before. Then only the device's floor shows it, which is shared out among
// such stacks.
void AddScattered(int device, const Gauges& gauges, const WholeRun& run,
                  std::vector<Growth>& found) {
  std::optional<Rise> floor = FindRisingFloor(gauges.allocated.levels(), &Holding::bytes);
  if (!floor) floor = FindRisingFloor(gauges.at_steps.levels(), &Holding::bytes);
  if (!floor || floor->to.step <= floor->from.step) return;
  const uint64_t risen = floor->to.bytes - floor->from.bytes;
  uint64_t explained = 0;
  for (const Growth& growth : found) {
    if (growth.tally->device == device && !growth.others_grow_too) explained += growth.bytes;
  }
  if (explained > risen / 4) return;
  std::vector<Growth> scattered;
  uint64_t held = 0;
  for (const Tally& tally : run.tallies.all()) {
    if (tally.device != device || tally.layer != Layer::kAllocator ||
        tally.statement.activity == Activity::kOptimizer ||
        tally.statement.activity == Activity::kBackward ||
        std::ranges::count(found, &tally, &Growth::tally) != 0) {
      continue;
    }
    const Holding last = HeldInTheEnd(tally, *floor, run);
    const bool ran_once = tally.latest_step == tally.first_step && tally.latest_step < run.now.step;
    const bool is_one_more = tally.first_step != 0 && last.bytes <= risen / 4 &&
                             (ran_once || tally.first_step > floor->from.step);
    // Its rounds make more and more blocks of one size, and the latest's are all that it holds.
    const bool makes_ever_more = tally.busier_rounds >= kMinRises &&
                                 kFallDivisor * tally.quieter_rounds <= tally.busier_rounds &&
                                 tally.request <= tally.first_request &&
                                 last.blocks >= kMinConcatenations &&
                                 last.blocks <= 2 * tally.previous_made;
    if (last.bytes == 0 || (!is_one_more && !makes_ever_more)) continue;
    scattered.push_back(
        {&tally, Pattern::kScattered, *floor, last.bytes, last.blocks, floor->from});
    held += last.bytes;
  }
  if (held < risen / 2) return;
  for (Growth& growth : scattered) {
    const double share = static_cast<double>(growth.bytes) / static_cast<double>(held);
    growth.rise.to.bytes =
        floor->from.bytes + static_cast<uint64_t>(share * static_cast<double>(risen));
    found.push_back(growth);
  }
}

}  // namespace

std::vector<Growth> FindGrowth(const Tallies& tallies, const ProcessInfo& info, uint32_t steps,
                               Occasion occasion) {
  const WholeRun run(tallies, info, steps, occasion);
  std::vector<Growth> found;
  for (const Tally& tally : tallies.all()) {
    if (const std::optional<Growth> growth = Assess(tally, run)) found.push_back(*growth);
  }
  for (const auto& [device, gauges] : tallies.gauges()) {
    AddScattered(device, gauges, run, found);
  }
  return found;
}

}  // namespace vramshim
