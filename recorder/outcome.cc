#include "recorder/outcome.h"

#include <algorithm>
#include <array>
#include <functional>

#include "recorder/fact_names.h"
#include "recorder/hash.h"
#include "recorder/process_files.h"
#include "recorder/witness.h"
#include "recorder/witness_file.h"

namespace vramshim::recorder {
namespace {

// Is shown a process's records from the last one backwards.
class LastMoments {
 public:
  void Note(format::Shape shape) {
    const bool is_block = shape.space() == format::Space::kBlocks;
    if (is_settled() || (!is_block && shape.space() != format::Space::kDriver)) return;
    if (shape.role() == format::Role::kOpen) ++allocations_;
    // Allocators retry what the driver refuses, so that counts only if nothing came of it.
    if (shape.role() == format::Role::kFailure) ran_out_ = is_block || allocations_ == 0;
  }

  bool ran_out() const { return ran_out_; }
  bool went_on() const { return allocations_ > kAllocationsOnTheWayOut; }
  bool is_settled() const { return ran_out() || went_on(); }

 private:
  // A handler may log, or meet the other ranks, before it gives up.
  static constexpr uint32_t kAllocationsOnTheWayOut = 64;

  uint32_t allocations_ = 0;
  bool ran_out_ = false;
};

class Evidence {
 public:
  Evidence(const Path& folder, bool wants_last_moments, OutlineReader& reader)
      : reader_(reader), blocks_left_(wants_last_moments ? kMostBlocks : 0) {
    Pages<std::array<uint64_t, 2>> files;
    bool listed = true;
    ForEachFile(folder, [&](const OurFile& found) {
      if (found.header == nullptr) return;
      const bool is_live = found.header->type == format::FileType::kLive;
      listed = listed && files.Push({found.header->segment, is_live ? 1U : 0U});
    });
    std::ranges::sort(files, std::greater());
    for (const auto& [segment, is_live] : files) {
      const char* const suffix = is_live != 0 ? format::kLiveSuffix : format::kSealedSuffix;
      const File file(SegmentPath(folder, segment, suffix), O_RDONLY | O_NOFOLLOW);
      is_live != 0 ? NoteSegment(reader_.OfLiveFile(file)) : ReadSealed(file);
    }
  }

  LastMoments last;
  bool saw_oom = false;
  std::optional<uint32_t> rank, world_size, requeues, restarts;
  Path witness_name;

 private:
  static constexpr int kMostBlocks = 32;

  void ReadSealed(const File& file) {
    std::optional<BlockAt> block = FindLastBlock(file, file.Size());
    if (block && !has_facts_ && block->header.facts_distance <= block->offset) {
      const uint64_t offset = block->offset - block->header.facts_distance;
      if (const auto header = ReadBlockHeader(file, offset)) {
        for (const Outline& record : reader_.OfBlock(file, {offset, *header})) NoteFact(record);
        has_facts_ = true;
      }
    }
    for (; block && blocks_left_ > 0 && !last.is_settled(); --blocks_left_) {
      if (block->header.type == format::BlockType::kSegment) {
        NoteSegment(reader_.OfBlock(file, *block));
      }
      block = FindLastBlock(file, block->offset);
    }
  }

  void NoteSegment(std::span<const Outline> records) {
    for (size_t at = records.size(); at-- > 0;) {
      const format::Shape shape = records[at].shape;
      last.Note(shape);
      saw_oom |= shape.role() == format::Role::kFailure && shape.space() == format::Space::kBlocks;
      NoteFact(records[at]);
    }
  }

  void NoteFact(const Outline& record) {
    if (record.shape.role() != format::Role::kFact) return;
    std::string_view text = record.text;
    if (!rank) rank = FindNumber(text, fact::kRank);
    if (!world_size) world_size = FindNumber(text, fact::kWorldSize);
    if (!requeues) requeues = FindNumber(text, fact::kRequeues);
    if (!restarts) restarts = FindNumber(text, fact::kRestarts);
    if (text.starts_with(witness::kNameFact) && text.find('=') == witness::kNameFact.size() &&
        text.find('/') == std::string_view::npos) {
      text.remove_prefix(witness::kNameFact.size() + 1);
      witness_name = Path(text);
    }
  }

  OutlineReader& reader_;
  int blocks_left_;
  bool has_facts_ = false;
};

Outcome OutcomeOfEnding(const ProcessSummary& summary, const WitnessFile& seen) {
  const std::optional<uint64_t> stopped_at = seen.Get(witness::kStopUnixNs);
  if (summary.running) return Outcome::kHealthy;
  if (summary.ended()) {
    const Outcome own = OutcomeOfStatus(summary.ending.exit_code, 0);
    // The rank that fails first exits before the others are told to stop.
    const bool was_told = stopped_at && *stopped_at <= summary.last_active_unix_ns;
    return was_told ? std::min(own, Outcome::kStopped) : own;
  }
  if (stopped_at) return Outcome::kStopped;
  const Outcome commands = OutcomeOfStatus(seen.Get(witness::kExitCode).value_or(0),
                                           seen.Get(witness::kSignal).value_or(0));
  const std::optional<uint64_t> kills = seen.Get(witness::kOomKillsBefore);
  if (commands != Outcome::kStopped && kills && seen.Get(witness::kOomKillsAfter) > kills) {
    return Outcome::kOutOfMemory;
  }
  return commands == Outcome::kHealthy ? Outcome::kKilled : commands;
}

}  // namespace

Outcome OutcomeOfStatus(uint64_t exit_code, uint64_t signal) {
  constexpr uint64_t kShellSignalBase = 128;
  if (signal == 0 && exit_code == 0) return Outcome::kHealthy;
  if (signal == 0 && exit_code > kShellSignalBase) signal = exit_code - kShellSignalBase;
  return witness::AsksToStop(signal) ? Outcome::kStopped : Outcome::kFailed;
}

Judgement JudgeProcess(const Path& folder, const ProcessSummary& summary, OutlineReader& reader) {
  const bool left_cleanly = summary.ended() && summary.ending.exit_code == 0;
  const Evidence evidence(folder, !summary.running && (!left_cleanly || summary.sealed_ooms != 0),
                          reader);
  const WitnessFile seen((folder.Parent() / evidence.witness_name.view()).Append(witness::kSuffix));
  Outcome outcome = OutcomeOfEnding(summary, seen);
  const bool had_oom = summary.sealed_ooms != 0 || evidence.saw_oom;
  if (had_oom) {
    const bool got_over_it =
        summary.running || (evidence.last.went_on() && !IsRealFailure(outcome));
    outcome = got_over_it ? Outcome::kCaughtOom : Outcome::kOutOfMemory;
  } else if (evidence.last.ran_out() && outcome != Outcome::kHealthy) {
    outcome = Outcome::kOutOfMemory;
  }
  return {.outcome = outcome,
          .seen_to_end = seen.is_ours(),
          .rank = evidence.rank,
          .world_size = evidence.world_size,
          .attempt = uint64_t{evidence.requeues.value_or(0)} << 32 | evidence.restarts.value_or(0),
          .witness_hash = HashText(evidence.witness_name.view())};
}

}  // namespace vramshim::recorder
