// A leak is memory that outlives the iteration that made it, again and again, in a loop that is
// still running, with nothing that gives it back.
//
// Each time that a stack begins a round, the tallies note what it still holds from earlier ones:
//
//     for batch in loader:                    # carried at each round:  0, 1, 2, 3, ...
//         seen.append(model(batch))           # a leak
//         last = model(batch)                 #                         0, 1, 1, 1, ...  none
//
// A level that beats all before it is a record. The sections below ask the definition's four
// questions of those records, in its order.
#include "reader/analysis/evidence/growth/growth.h"

#include <algorithm>
#include <bit>
#include <map>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "reader/analysis/process/process.h"
#include "recorder/fact_names.h"

namespace vramshim {
namespace {

// The first record is only a variable that outlives its round, and two more can be a prefetch.
constexpr uint64_t kMinRises = 4;
// Requests of varied length set about this many records by chance in a few hundred rounds.
constexpr uint64_t kMinConcatenations = 6;
// With no work in between, fewer blocks than this are a table that is being set up.
constexpr uint64_t kMinHoard = 20;
// Setting up takes less than this, so a slower hoard is made by a loop that waits for something.
constexpr int64_t kSlowHoardNs = 1'000'000'000;
// A request that is in flight holds an input and an output of each line, and its thread may have
// a workspace.
constexpr uint64_t kBlocksOfAThread = 3;
// The keys and values of two layers. A metric grows only its predictions and its targets.
constexpr uint64_t kFewestCacheTensors = 4;
// Memory has been given back if it ever fell by more than this part of all that it rose.
constexpr uint64_t kFallDivisor = 4;

// What the rules need to know of the whole process.
struct Process {
  Process(const Tallies& tallies, const ProcessInfo& info, uint32_t steps, Occasion occasion);

  const Tallies& tallies;
  Holding now;
  bool failed;
  bool should_have_freed;  // Python leaves its memory to the exit as a matter of course.
  bool model_ran;
  uint64_t weights = 0;       // Of the models that were built once.
  uint64_t weights_made = 0;  // How many blocks those models have had.
  uint64_t weight_blocks = 0;
  uint64_t allocations_in_models = 0;
  std::map<int, uint64_t> live_bytes;  // By device.
  uint64_t loop_end = 0;               // When the busiest lines last ran, by the clock `activity`.
  std::vector<std::pair<const Tally*, uint64_t>> swelling;  // Requests that rise, and by how much.

  bool HoldsMostOfItsDevice(const Tally& tally) const {
    return 2 * tally.bytes >= live_bytes.at(tally.device);
  }
};

Process::Process(const Tallies& tallies, const ProcessInfo& info, uint32_t steps, Occasion occasion)
    : tallies(tallies),
      now(tallies.now()),
      failed(occasion == Occasion::kFailure),
      should_have_freed(!failed && info.ending == Ending::kExited &&
                        !FindFact(info.facts, absl::StrCat(fact::kVersion, "python"))),
      model_ran(tallies.last_backward() != 0) {
  now.step = steps;
  uint64_t most_rounds = 0;
  for (const Tally& tally : tallies.all()) most_rounds = std::max(most_rounds, tally.rounds);
  for (const Tally& tally : tallies.all()) {
    if (tally.backs_segments) continue;
    if (2 * tally.rounds >= most_rounds) loop_end = std::max(loop_end, tally.last_activity);
    live_bytes[tally.device] += tally.bytes;
    if (tally.statement.activity == Activity::kForward) {
      model_ran = true;
      allocations_in_models += tally.allocations;
    } else if (MakesWeights(tally.statement.activity)) {
      weight_blocks += tally.blocks;
      if (!tally.carried) {
        weights += std::max(tally.bytes, tally.bytes_before_step);
        weights_made += tally.allocations;
      }
    }
    if (tally.rounds <= kMinConcatenations) continue;
    const uint64_t latest = std::max(tally.request, tally.previous_request);
    if (2 * tally.larger_rounds >= tally.rounds && latest > tally.first_request) {
      swelling.emplace_back(&tally, latest - tally.first_request);
    }
  }
}

// Does it outlive its iteration? Not if the rounds are parts of one.

// Layers that share a stack look like batches. But one pass uses each weight once, and a layer
// makes fewer than two tensors for each of its own. After a backward pass there is no doubt.
bool MayBeLayersOfOnePass(const Tally& tally, const Process& process) {
  const bool builds_graph = (tally.flags & format::kGradEnabled) != 0;
  const bool has_run_alone = process.tallies.program().loops().TurnsOf(tally.statement) == 1;
  return process.tallies.last_backward() == 0 && !MakesWeights(tally.statement.activity) &&
         (builds_graph || has_run_alone) && process.allocations_in_models != 0 &&
         process.allocations_in_models < 2 * process.weight_blocks;
}

// Backward has always freed these, and they piled up only in the step that failed.
bool IsOneLongStep(const Tally& tally, const Process& process) {
  const uint32_t step = process.now.step;
  return process.failed && tally.freed_in_backward && step != 0 && tally.step == step &&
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
bool GrowsWithTheInput(const Tally& tally, uint64_t grown, const Process& process) {
  return std::ranges::any_of(process.swelling, [&](const auto& each) {
    const auto& [other, by] = each;
    const bool is_other_end = (other->statement.activity == Activity::kForward) !=
                              (tally.statement.activity == Activity::kForward);
    return other != &tally && (!other->carried || is_other_end) && 4 * by >= grown;
  });
}

// Again and again?

// A failure may come before the round that would have set the second record.
Records RecordsOfBlocks(const Tally& tally, const Process& process) {
  Records records = tally.carried->blocks;
  const Holding& latest = tally.carried->latest;
  if (process.failed && records.count == 1 && latest.step < process.now.step &&
      latest.round == records.last.round && tally.blocks == 2 * latest.blocks) {
    Holding level = process.now;
    level.bytes = tally.bytes;
    level.blocks = tally.blocks;
    level.round = latest.round + 1;
    records.Add(level, &Holding::blocks);
  }
  return records;
}

// A failure cuts a run short, so two records do if the rounds are beyond doubt: they are steps, or
// calls of a model with other statements between, which have filled the device.
bool RisesOftenEnough(const Tally& tally, const Records& records, const Process& process) {
  const bool by_step = SpansSteps({records.first, records.last});
  const bool filled_in_turns =
      tally.statement.activity == Activity::kForward && records.deepest_fall == 0 &&
      process.tallies.program().loops().TurnsOf(tally.statement) >= kFewestIterations &&
      tally.blocks >= kFewestIterations && process.HoldsMostOfItsDevice(tally);
  if (process.failed && (by_step || filled_in_turns)) return records.count >= 2;
  // No prefetch waits several steps for its next block.
  return records.count >= (by_step && records.longest_steps > 1 ? kMinRises - 1 : kMinRises);
}

// In a loop that is still running?

// The program has gone on for about twice as long as it ever took to set the next record.
bool HasLevelledOff(const Tally& tally, const Records& records, const Process& process) {
  const Holding& last = records.last;
  const Holding& now = process.now;
  if (tally.carried->latest.round > last.round + (2 * records.longest_rounds) + 1) return true;
  // One that rose in every round has stopped if it misses two.
  if (!process.failed && records.longest_rounds == 1 &&
      tally.carried->latest.round > last.round + 1) {
    return true;
  }
  if (SpansSteps({records.first, last})) {
    return now.step > uint64_t{last.step} + (2 * uint64_t{records.longest_steps}) + 1;
  }
  if (process.loop_end > last.activity + (3 * records.longest_activity) + 1) return true;
  const uint64_t epilogue = (last.activity - records.first.activity) / 8;
  return now.step > last.step + 1 ||
         now.activity - last.activity > (2 * records.longest_activity) + epilogue;
}

// A cache that fills by chance gains less than half as much in the second half of the run.
bool SlowsDown(const Tally& tally, const Records& records, Measure measure,
               const Process& process) {
  const bool by_step = SpansSteps({records.first, records.last});
  const auto clock = [&](const Holding& level) -> uint64_t {
    return by_step ? level.step : level.activity;
  };
  const uint64_t middle = (clock(records.first) + clock(process.now)) / 2;
  uint64_t midway = records.first.*measure;
  for (const Holding& level : tally.carried->floors.levels()) {
    if (clock(level) < middle) midway = std::max(midway, level.*measure);
  }
  return !process.failed && 2 * (records.last.*measure - midway) < midway - records.first.*measure;
}

// An iteration does some work, and so frees something. Blocks that merely pile up are a hoard.
bool WorksBetweenRounds(const Tally& tally, const Records& records) {
  const Carried& carried = *tally.carried;
  return tally.statement.activity == Activity::kForward ||
         2 * (carried.frees_at_last - carried.frees_at_first) >= records.count;
}

// With nothing that gives it back, or sets a bound to it?

// A checkpoint keeps only the blocks that survive, so in it a full queue, or a list that was
// cleared, seems never to have let go. Its totals and its curve of the whole device tell.
bool WasGivenBackBeforeTrimming(const Growth& growth, const Process& process) {
  const Tally& tally = *growth.tally;
  if (growth.pattern != Pattern::kConcatenation && tally.summarized &&
      tally.summarized->bytes >= growth.bytes - (growth.bytes / 16) &&
      tally.summarized->time_ns < growth.since.time_ns) {
    return true;
  }
  const auto gauges = process.tallies.gauges().find(tally.device);
  if (!tally.carried || tally.layer != Layer::kAllocator ||
      gauges == process.tallies.gauges().end() || gauges->second.checkpoint_floor.empty()) {
    return false;
  }
  // Had it never held more before, the floor would since have risen by as much as it has.
  const std::vector<Holding>& floor = gauges->second.checkpoint_floor;
  uint64_t earlier = 0;
  for (const Holding& level : floor) {
    if (level.step != 0 && level.time_ns < growth.since.time_ns) {
      earlier = std::max(earlier, level.bytes);
    }
  }
  const uint64_t expected = earlier + tally.carried->bytes_in_checkpoint;
  return earlier != 0 &&
         expected > floor.back().bytes + growth.since.bytes + (growth.bytes / kFallDivisor);
}

// A server captures a graph for each batch size in order, and keeps its inputs and outputs.
bool CapturesEachSize(const Growth& growth, const Process& process) {
  const Records& records = growth.tally->carried->blocks;
  bool captures = false;
  bool is_in_order = false;
  for (const Tally& other : process.tallies.all()) {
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
bool ReplacesWeights(const Growth& growth, const Process& process) {
  const Carried& carried = *growth.tally->carried;
  const uint64_t gone = carried.built_freed_at_last - carried.built_freed_at_first;
  return gone != 0 && gone + carried.blocks.first.bytes >= carried.blocks.last.bytes &&
         std::ranges::none_of(process.tallies.all(), [&](const Tally& other) {
           return MakesWeights(other.statement.activity) &&
                  other.last_activity >= growth.since.activity;
         });
}

// The keys and values of each layer grow with every token, until the generation ends.
bool IsCacheOfOneGeneration(const Growth& growth, const Process& process) {
  const Tally& tally = *growth.tally;
  if (tally.statement.activity != Activity::kForward || (tally.flags & format::kGradEnabled) != 0) {
    return false;
  }
  uint64_t tensors = 0;
  for (const Tally& other : process.tallies.all()) {
    if (other.statement.stack == tally.statement.stack && other.carried &&
        other.carried->bytes.count > other.carried->blocks.count + 1) {
      tensors += other.carried->latest.blocks;
    }
  }
  return growth.pattern == Pattern::kConcatenation && tensors >= kFewestCacheTensors;
}

bool HasKnownEnd(const Growth& growth, const Process& process) {
  const Tally& tally = *growth.tally;
  // Some parameters are used, and get their state, only now and then.
  if (tally.statement.activity == Activity::kOptimizer) return growth.bytes <= process.weights;
  if (SpansSteps(growth.rise)) return false;
  if (!process.model_ran && tally.layer == Layer::kAllocator) {
    // The data or the cache of a model that has yet to run.
    if (growth.pattern == Pattern::kHoard && process.weights != 0) return true;
    // A loop over its weights, which ends when each has been converted or copied.
    if (growth.pattern != Pattern::kConcatenation &&
        growth.rise.to.blocks <= process.weights_made) {
      return true;
    }
  }
  return tally.carried && (CapturesEachSize(growth, process) || ReplacesWeights(growth, process) ||
                           IsCacheOfOneGeneration(growth, process));
}

// After its loop, one block took in all of it.
bool WasJoined(const Growth& growth, const Process& process) {
  return std::ranges::any_of(process.tallies.all(), [&](const Tally& other) {
    return other.first_activity >= growth.tally->last_activity && &other != growth.tally &&
           !other.backs_segments && other.request >= growth.bytes - (growth.bytes / 8);
  });
}

// The shapes that growth takes.

Rise RiseOf(const Records& records) {
  return {records.count >= kMinRises ? records.second : records.first, records.last};
}

std::optional<Growth> FindPile(const Tally& tally, const Process& process) {
  const Carried& carried = *tally.carried;
  // What only the cycle collector has given back piles up anew after each of its runs.
  const Records records =
      process.failed && tally.collected != 0 ? carried.climb : RecordsOfBlocks(tally, process);
  if (!RisesOftenEnough(tally, records, process) || HasLevelledOff(tally, records, process) ||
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
  } else if (SlowsDown(tally, records, &Holding::blocks, process)) {
    return std::nullopt;
  }
  if (SpansSteps(growth.rise)) return growth;
  if (MayBeLayersOfOnePass(tally, process)) return std::nullopt;
  if (WorksBetweenRounds(tally, records)) return growth;
  const bool is_slow = records.last.time_ns - records.first.time_ns >= kSlowHoardNs;
  const bool is_abandoned = process.should_have_freed && tally.blocks == tally.allocations;
  if (records.count < kMinHoard || !(process.failed || is_slow || is_abandoned)) return {};
  growth.pattern = Pattern::kHoard;
  return growth;
}

std::optional<Growth> FindConcatenation(const Tally& tally, const Process& process) {
  const Carried& carried = *tally.carried;
  const Records& records = carried.bytes;
  if (records.count < (process.failed ? kMinRises : kMinConcatenations) ||
      carried.blocks.count >= kMinRises || HasLevelledOff(tally, records, process)) {
    return std::nullopt;
  }
  const uint64_t grown = records.last.bytes - records.first.bytes;
  // It doubles, unless its start was trimmed away. Then it has to grow in most rounds.
  const bool grows_enough = grown >= records.first.bytes || 2 * records.count >= tally.rounds;
  if (kFallDivisor * records.deepest_fall > grown || !grows_enough ||
      GrowsWithTheInput(tally, grown / records.last.blocks, process) ||
      SlowsDown(tally, records, &Holding::bytes, process)) {
    return std::nullopt;
  }
  return Growth{
      .pattern = Pattern::kConcatenation, .rise = RiseOf(records), .since = records.first};
}

// One line is repeated too few times to show as a loop, frees nothing, and fills the device.
std::optional<Growth> FindFill(const Tally& tally, const Process& process) {
  const Holding& now = process.now;
  if (tally.statement.activity != Activity::kNone || tally.stack == 0 ||
      tally.blocks < kFewestIterations || tally.blocks != tally.allocations ||
      !process.HoldsMostOfItsDevice(tally) || IsHeldByThreads(tally, tally.blocks) ||
      now.activity - tally.first_activity > 4 * tally.blocks ||
      MayBeLayersOfOnePass(tally, process)) {
    return std::nullopt;
  }
  const Holding from{.activity = tally.first_activity, .step = now.step};
  const Holding to{tally.bytes, tally.blocks, tally.blocks, now.activity, 0, now.step};
  return Growth{.pattern = Pattern::kHoard, .rise = {from, to}, .since = from};
}

// Programs free everything as they end, so this looks just before that.
Holding HeldInTheEnd(const Tally& tally, const Rise& rise, const Process& process) {
  const Holding live{tally.bytes, tally.blocks};
  if (process.failed) return live;
  const Holding at_last_step = tally.step == process.now.step
                                   ? Holding{tally.bytes_before_step, tally.blocks_before_step}
                                   : live;
  if (!tally.carried) return at_last_step;
  return SpansSteps(rise) && at_last_step.bytes != 0 ? at_last_step : tally.carried->latest;
}

std::optional<Growth> Assess(const Tally& tally, const Process& process) {
  if (tally.backs_segments) return std::nullopt;
  std::optional<Growth> growth;
  if (tally.carried && !IsOneLongStep(tally, process)) {
    growth = FindPile(tally, process);
    if (!growth) growth = FindConcatenation(tally, process);
  }
  if (!growth && process.failed) growth = FindFill(tally, process);
  if (!growth || growth->rise.to.bytes <= growth->rise.from.bytes) return std::nullopt;
  growth->tally = &tally;
  const Holding held = HeldInTheEnd(tally, growth->rise, process);
  growth->bytes = held.bytes;
  growth->blocks = held.blocks;
  if (WasGivenBackBeforeTrimming(*growth, process) || HasKnownEnd(*growth, process)) return {};
  growth->is_joined =
      !process.failed && tally.layer == Layer::kAllocator && WasJoined(*growth, process);
  return growth;
}

// Each step may run another stack, as a notebook's cells or a recursion do, or make more blocks in
// one pass than the step before. Then only the device's floor shows it, which is shared out among
// such stacks.
void AddScattered(int device, const Floors& floors, const Process& process,
                  std::vector<Growth>& found) {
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
  for (const Tally& tally : process.tallies.all()) {
    if (tally.device != device || tally.layer != Layer::kAllocator ||
        IsLasting(tally.statement.activity) || tally.statement.activity == Activity::kBackward ||
        std::ranges::count(found, &tally, &Growth::tally) != 0) {
      continue;
    }
    const Holding last = HeldInTheEnd(tally, *floor, process);
    const bool is_left_behind = tally.first_step != 0 && last.bytes <= risen / 4 &&
                                tally.latest_step < process.now.step &&
                                tally.latest_step == tally.first_step;
    // Its latest round made about twice as many blocks as its mean, and they are all that it holds.
    const bool makes_ever_more =
        tally.rounds >= kMinConcatenations && tally.request <= tally.first_request &&
        2 * last.blocks * tally.rounds >= 3 * tally.allocations &&
        last.blocks * tally.rounds <= 4 * tally.allocations && last.blocks >= kMinConcatenations;
    if (last.bytes == 0 || (!is_left_behind && !makes_ever_more)) continue;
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
  const Process process(tallies, info, steps, occasion);
  std::vector<Growth> found;
  for (const Tally& tally : tallies.all()) {
    if (const std::optional<Growth> growth = Assess(tally, process)) found.push_back(*growth);
  }
  for (const auto& [device, gauges] : tallies.gauges()) {
    AddScattered(device, gauges.allocated, process, found);
  }
  return found;
}

}  // namespace vramshim
