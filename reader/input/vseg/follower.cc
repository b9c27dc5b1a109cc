#include "reader/input/vseg/follower.h"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "reader/input/vseg/block_decoder.h"
#include "reader/input/vseg/recording.h"
#include "reader/input/vseg/translator.h"
#include "recorder/record.h"

namespace vramshim::vseg {
namespace {

using format::BlockType;

class RecordingFollower : public Follower {
 public:
  RecordingFollower(Location location, Symbols& symbols)
      : location_(std::move(location)),
        translator_(symbols, location_.header_is_damaged
                                 ? std::nullopt
                                 : std::optional(location_.process.start_time_ns)) {}

  ProcessInfo Poll(const Sink& sink) override {
    const Snapshot snapshot(location_);
    const std::vector<Snapshot::Sealed>& sealed = snapshot.sealed;
    size_t first = 0;
    for (size_t index = 0; index < sealed.size(); ++index) {
      // A file that is still being copied may not have all of its checkpoint.
      const auto& last = sealed[index].last_block;
      const bool can_start = last && last->header.type != BlockType::kCheckpoint &&
                             last->header.segment > sealed[index].segment;
      if (started_ ? sealed[index].segment <= next_segment_ : can_start) first = index;
    }
    if (first < sealed.size()) {
      BlockDecoder decoder;
      for (size_t index = first; index < sealed.size(); ++index)
        ReadSealed(sealed[index], decoder, sink);
    }
    std::erase_if(offsets_, [&](const auto& read) {
      return std::ranges::count(sealed, read.first, &Snapshot::Sealed::path) == 0;
    });
    ReadLive(snapshot, sink);
    return Describe(location_, snapshot);
  }

 private:
  void ReadSealed(const Snapshot::Sealed& sealed, BlockDecoder& decoder, const Sink& sink) {
    uint64_t& offset = offsets_.try_emplace(sealed.path, sizeof(format::FileHeader)).first->second;
    // An older copy was put in its place.
    if (offset > sealed.size) offset = sizeof(format::FileHeader);
    while (const auto block = recorder::FindNextBlock(*sealed.file, offset, sealed.size)) {
      if (block->end() > sealed.size) return;
      offset = block->end();
      const format::BlockHeader& header = block->header;
      if (header.type == BlockType::kSegment) {
        if (started_ && header.segment < next_segment_) continue;
        Reach(header.segment, sink);
        ReadBlock(*sealed.file, *block, decoder, sink);
        given_.erase(given_.begin(), given_.upper_bound(next_segment_++));
        if (header.totals.lost_events > std::exchange(dropped_, header.totals.lost_events)) {
          Lose(format::LossCause::kDropped, sink);
        }
      } else if (header.type == BlockType::kCheckpoint ||
                 header.type == BlockType::kCheckpointEnd) {
        ReadCheckpoint(*sealed.file, *block, decoder, sink);
      }
    }
  }

  void ReadCheckpoint(const recorder::File& file, const recorder::BlockAt& block,
                      BlockDecoder& decoder, const Sink& sink) {
    const format::BlockHeader& header = block.header;
    if (!started_ || header.segment > next_segment_) {
      started_ = in_checkpoint_ = true;
      next_segment_ = header.segment;
      given_.clear();
      sink.begin(true);
      if ((header.flags & format::kIncomplete) != 0) Lose(format::LossCause::kOverBudget, sink);
    }
    if (!in_checkpoint_) return;
    ReadBlock(file, block, decoder, sink);
    if (header.type == BlockType::kCheckpointEnd) EndCheckpoint(sink);
  }

  void EndCheckpoint(const Sink& sink) {
    in_checkpoint_ = false;
    Give(Event::Of(format::FullDetail{}), sink);
  }

  void Reach(uint64_t segment, const Sink& sink) {
    if (!std::exchange(started_, true)) sink.begin(false);
    if (in_checkpoint_ || segment > next_segment_) Lose(format::LossCause::kDamaged, sink);
    if (in_checkpoint_) EndCheckpoint(sink);
    next_segment_ = segment;
  }

  void ReadBlock(const recorder::File& file, const recorder::BlockAt& block, BlockDecoder& decoder,
                 const Sink& sink) {
    if (!decoder.Load(file, block)) return Lose(format::LossCause::kDamaged, sink);
    const auto given = given_.find(block.header.segment);
    format::RecordHeader header;
    std::string_view text;
    for (Event event; decoder.Next(header, event.fields, text); event = {}) {
      const bool is_new = given == given_.end() || !given->second.contains(header.sequence);
      if (is_new && translator_.Translate(header, text, event)) Give(event, sink);
    }
    if (decoder.stopped_early()) Lose(format::LossCause::kDamaged, sink);
  }

  void ReadLive(const Snapshot& snapshot, const Sink& sink) {
    for (const Snapshot::Live& live : snapshot.live) {
      if (live.segment < next_segment_) continue;
      if (&live == &snapshot.live.front()) {
        // A listing of a folder in flux can miss a file, which the next poll finds.
        if (snapshot.running && (in_checkpoint_ || live.segment > next_segment_)) return;
        Reach(live.segment, sink);
      }
      absl::flat_hash_set<uint64_t>& given = given_[live.segment];
      for (const format::RecordHeader* record : live.contents.records()) {
        if (!given.insert(record->sequence).second) continue;
        Event event;
        std::copy_n(format::FieldsOf(*record), record->shape.field_count, event.fields);
        if (translator_.Translate(*record, format::TextOf(*record), event)) Give(event, sink);
      }
    }
  }

  void Lose(format::LossCause cause, const Sink& sink) {
    Give(Event::Of(format::Loss{static_cast<uint64_t>(cause), format::kUnknown}), sink);
  }

  // A mark of ours has no time or step, and takes those of the event before it.
  void Give(Event event, const Sink& sink) {
    if (event.kind == format::Kind::kLoss || event.kind == format::Kind::kFullDetail) {
      event.time_ns = time_ns_;
      event.step = step_;
    }
    time_ns_ = event.time_ns;
    step_ = event.step;
    sink.take(event);
  }

  Location location_;
  Translator translator_;
  bool started_ = false;
  bool in_checkpoint_ = false;
  uint64_t next_segment_ = 0;                // The first that has not been read in its sealed form.
  std::map<std::string, uint64_t> offsets_;  // How far each sealed file has been read.
  uint64_t dropped_ = 0;
  int64_t time_ns_ = 0;
  uint32_t step_ = 0;
  // The records read from each live segment. A thread may commit a lower number late.
  std::map<uint64_t, absl::flat_hash_set<uint64_t>> given_;
};

}  // namespace

std::unique_ptr<Follower> Follower::Open(const ProcessInfo& process, Symbols& symbols) {
  std::optional<Location> location = Locate(process);
  if (!location) return nullptr;
  return std::make_unique<RecordingFollower>(*std::move(location), symbols);
}

}  // namespace vramshim::vseg
