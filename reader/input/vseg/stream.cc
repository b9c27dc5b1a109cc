#include "reader/input/vseg/stream.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "reader/input/parallel.h"
#include "reader/input/read_ahead.h"
#include "reader/input/vseg/block_decoder.h"
#include "reader/input/vseg/translator.h"
#include "recorder/record.h"

namespace vramshim::vseg {
namespace {

using format::BlockType;
using format::LossCause;

constexpr size_t kBatchSize = 256;
constexpr uint64_t kEventsWorthAThread = 100'000;

std::string Segments(uint64_t first, uint64_t end) {
  return first + 1 == end ? absl::StrCat("segment ", first, " is")
                          : absl::StrCat("segments ", first, " to ", end - 1, " are");
}

class Stream : public EventStream {
 public:
  Stream(std::shared_ptr<const Snapshot> snapshot, Symbols& symbols,
         std::function<void(Damage)> on_damage, AwaitReader await_reader)
      : snapshot_(std::move(snapshot)),
        on_damage_(std::move(on_damage)),
        translator_(symbols,
                    snapshot_->header_is_damaged ? std::nullopt
                                                 : std::optional(snapshot_->process.start_time_ns),
                    std::move(await_reader)),
        next_segment_(snapshot_->totals.oldest_segment) {
    const std::vector<Snapshot::Sealed>& sealed = snapshot_->sealed;
    // A kill may leave files that were about to be deleted, and that a later one stands in for.
    for (size_t index = 0; index < sealed.size(); ++index) {
      if (sealed[index].segment <= next_segment_) file_ = index;
      total_bytes_ += sealed[index].size;
    }
    while (file_ > 0 && sealed[file_ - 1].segment == sealed[file_].segment) --file_;
    if (file_ < sealed.size()) next_segment_ = std::min(next_segment_, sealed[file_].segment);
  }

  absl::StatusOr<std::span<const Event>> Next() override {
    if (!in_block_) events_.clear();
    do {
      if (in_block_) {
        ReadFromBlock();
      } else if (file_ < snapshot_->sealed.size()) {
        EnterNextBlock();
      } else if (live_ < snapshot_->live.size()) {
        ReadFromLiveFile();
      } else if (!std::exchange(finished_, true)) {
        CheckEnd();
      } else {
        break;
      }
    } while (events_.empty());
    if (!events_.empty()) last_ = events_.back();
    return events_;
  }

  double Progress() const override {
    return finished_ ? 1.0
                     : static_cast<double>(bytes_read_) / static_cast<double>(total_bytes_ + 1);
  }

 private:
  enum class Use : uint8_t { kEvents, kDefinitionsOnly };

  template <typename Fields>
  void Mark(const Fields& fields) {
    const Event& before = events_.empty() ? last_ : events_.back();
    Event event = Event::Of(fields);
    event.time_ns = before.time_ns;
    event.step = before.step;
    events_.push_back(event);
  }

  void MarkLoss(LossCause cause, uint64_t events = format::kUnknown) {
    Mark(format::Loss{static_cast<uint64_t>(cause), events});
  }

  void Lose(const std::string& path, std::string description) {
    on_damage_({path, std::move(description)});
    MarkLoss(LossCause::kDamaged);
  }

  std::string FolderOf(const std::string& path) const {
    return std::filesystem::path(path).parent_path().string();
  }

  bool IsWrittenBehind() const {
    return (snapshot_->process.optional_features & format::kWrittenBehind) != 0;
  }

  // The oldest file may be gone before the block that says so can be seen.
  bool MayBeMidTrim() const { return snapshot_->running || IsWrittenBehind(); }

  // Before the first event of `segment`.
  void Reach(uint64_t segment, const std::string& path) {
    if (in_checkpoint_) {
      Lose(path, "its checkpoint is cut short, so older allocations are missing");
      EndCheckpoint();
    }
    if (segment > next_segment_) {
      const std::string missing = absl::StrCat(Segments(next_segment_, segment), " missing");
      if (started_ || !MayBeMidTrim()) Lose(FolderOf(path), missing);
      needs_definitions_ = true;
    } else if (!started_ && segment != 0) {
      Lose(path, "its checkpoint is missing, and with it the older allocations");
    }
    started_ = true;
    next_segment_ = segment;
  }

  void EndCheckpoint() {
    in_checkpoint_ = false;
    Mark(format::FullDetail{});
  }

  void EnterNextBlock() {
    const Snapshot::Sealed& sealed = snapshot_->sealed[file_];
    const std::optional<recorder::BlockAt> block =
        recorder::FindNextBlock(*sealed.file, offset_, sealed.size);
    if (!block || block->end() > sealed.size) {
      // A kill tears the end of a file. That is damage only if nothing else holds the rest.
      if (offset_ < sealed.size)
        torn_ = {sealed.path, absl::StrCat("is cut short or damaged at byte ", offset_)};
      ++file_;
      offset_ = sizeof(format::FileHeader);
      return;
    }
    if (block->offset != offset_) {
      on_damage_({sealed.path,
                  absl::StrCat("bytes ", offset_, " to ", block->offset - 1, " are damaged")});
    }
    bytes_read_ += block->end() - offset_;
    offset_ = block->end();
    block_ = *block;
    switch (block_.header.type) {
      case BlockType::kSegment:
        return EnterSegment(sealed);
      case BlockType::kCheckpoint:
      case BlockType::kCheckpointEnd:
        return EnterCheckpoint(sealed);
      default:
        return CheckOtherBlock(sealed);
    }
  }

  void EnterSegment(const Snapshot::Sealed& sealed) {
    const uint64_t segment = block_.header.segment;
    if (started_ && segment < next_segment_) return;
    torn_.reset();
    Reach(segment, sealed.path);
    ++next_segment_;
    NoteDropped(block_.header.totals.lost_events);
    use_ = Use::kEvents;
    in_block_ = true;
    loaded_ = decoder_.Load(*sealed.file, block_);
  }

  void EnterCheckpoint(const Snapshot::Sealed& sealed) {
    const format::BlockHeader& header = block_.header;
    if (!started_) {
      if (header.segment > next_segment_ && !MayBeMidTrim()) {
        // The state is whole from here on, but the history should have begun earlier.
        on_damage_({FolderOf(sealed.path),
                    absl::StrCat(Segments(next_segment_, header.segment), " missing")});
      }
      started_ = in_checkpoint_ = true;
      next_segment_ = header.segment;
      if ((header.flags & format::kIncomplete) != 0) MarkLoss(LossCause::kOverBudget);
      NoteDropped(header.totals.lost_events);
    }
    if (in_checkpoint_ && header.segment == next_segment_) {
      if (header.part < next_part_) return;
      if (header.part > next_part_) Lose(sealed.path, "part of its checkpoint is missing");
      next_part_ = header.part + 1;
      use_ = Use::kEvents;
    } else if (needs_definitions_ || header.segment > next_segment_) {
      use_ = Use::kDefinitionsOnly;
    } else {
      return CheckOtherBlock(sealed);
    }
    in_block_ = true;
    loaded_ = decoder_.Load(*sealed.file, block_);
  }

  void CheckOtherBlock(const Snapshot::Sealed& sealed) {
    if (!decoder_.Load(*sealed.file, block_)) {
      on_damage_({sealed.path, absl::StrCat("the block at byte ", block_.offset,
                                            " is damaged; it held no events")});
    }
    if (started_ && !in_checkpoint_ && block_.header.segment == next_segment_) {
      NoteDropped(block_.header.totals.lost_events);
    }
  }

  void ReadFromBlock() {
    // Events are written over earlier ones, since making each anew costs as much as decoding it.
    events_.resize(kBatchSize);
    size_t count = 0;
    bool has_more = loaded_;
    while (has_more && count < kBatchSize) {
      Event& event = events_[count];
      std::ranges::fill(event.fields, 0);
      format::RecordHeader header;
      std::string_view text;
      has_more = decoder_.Next(header, event.fields, text);
      if (has_more && translator_.Translate(header, text, event)) ++count;
    }
    events_.resize(use_ == Use::kEvents ? count : 0);
    if (has_more) return;
    loaded_ = loaded_ && !decoder_.stopped_early();
    LeaveBlock();
  }

  void LeaveBlock() {
    in_block_ = false;
    const format::BlockHeader& header = block_.header;
    if (!loaded_) {
      const std::string what = header.type == BlockType::kSegment
                                   ? absl::StrCat("segment ", header.segment)
                                   : std::string("the checkpoint");
      Lose(snapshot_->sealed[file_].path,
           absl::StrCat(what, " at byte ", block_.offset, " is damaged"));
      needs_definitions_ = true;
    }
    if (header.type == BlockType::kCheckpointEnd && in_checkpoint_) EndCheckpoint();
  }

  // Marked before the segment that counts them, since only that much is known of where they fell.
  void NoteDropped(uint64_t total) {
    if (total > dropped_) MarkLoss(LossCause::kDropped, total - std::exchange(dropped_, total));
  }

  void ReadFromLiveFile() {
    const Snapshot::Live& live = snapshot_->live[live_];
    const LiveFile& contents = live.contents;
    if (record_ == 0) {
      if (live.segment == next_segment_) torn_.reset();
      Reach(live.segment, live.path);
      ++next_segment_;
      NoteDropped(dropped_ + contents.status().lost_events);
      if (contents.damaged_chunks() != 0) {
        Lose(live.path, absl::StrCat(contents.damaged_chunks(), " of its 4 KiB chunks ",
                                     contents.damaged_chunks() == 1 ? "is" : "are", " damaged"));
      }
      if (contents.cut_short()) Lose(live.path, "is cut short");
    }
    const size_t end = std::min(record_ + kBatchSize, contents.records().size());
    for (; record_ < end; ++record_) {
      const format::RecordHeader& record = *contents.records()[record_];
      Event event;
      std::copy_n(format::FieldsOf(record), record.shape.field_count, event.fields);
      if (translator_.Translate(record, format::TextOf(record), event)) events_.push_back(event);
    }
    if (record_ < contents.records().size()) return;
    record_ = 0;
    ++live_;
  }

  void CheckEnd() {
    const Snapshot& snapshot = *snapshot_;
    if (snapshot.sealed.empty()) return;
    const std::string& path = snapshot.sealed.back().path;
    if (in_checkpoint_ || next_segment_ < snapshot.sealed_segments) {
      Reach(std::max(next_segment_, snapshot.sealed_segments), path);
    }
    if (snapshot.running) return;
    const bool ended = snapshot.totals.ending.kind != format::EndKind::kNone;
    if (torn_ && snapshot.had_live_files && ended) return;
    if (IsWrittenBehind()) return;
    if (torn_) {
      Lose(torn_->path, torn_->description);
    } else if (!ended && !snapshot.had_live_files) {
      Lose(path, "the recording stops here with no ending: later files or bytes are missing");
    }
  }

  const std::shared_ptr<const Snapshot> snapshot_;
  const std::function<void(Damage)> on_damage_;
  Translator translator_;
  BlockDecoder decoder_;
  std::vector<Event> events_;
  Event last_;

  size_t file_ = 0;
  uint64_t offset_ = sizeof(format::FileHeader);
  recorder::BlockAt block_ = {};
  bool in_block_ = false;
  bool loaded_ = false;
  Use use_ = Use::kEvents;
  size_t live_ = 0;
  size_t record_ = 0;

  uint64_t next_segment_;
  uint32_t next_part_ = 0;
  bool started_ = false;
  bool in_checkpoint_ = false;
  bool needs_definitions_ = false;  // After a gap, a later checkpoint has those that fell in it.
  bool finished_ = false;
  std::optional<Damage> torn_;
  uint64_t dropped_ = 0;
  uint64_t bytes_read_ = 0;
  uint64_t total_bytes_ = 0;
};

}  // namespace

std::unique_ptr<EventStream> OpenStream(std::shared_ptr<const Snapshot> snapshot, Symbols& symbols,
                                        std::function<void(Damage)> on_damage) {
  if (snapshot->totals.events < kEventsWorthAThread || !HasSpareCore()) {
    return std::make_unique<Stream>(std::move(snapshot), symbols, std::move(on_damage), nullptr);
  }
  return ReadAhead([&](const AwaitReader& await_reader) {
    const auto report = [=](Damage damage) {
      if (await_reader()) on_damage(std::move(damage));
    };
    return std::make_unique<Stream>(snapshot, symbols, report, await_reader);
  });
}

}  // namespace vramshim::vseg
