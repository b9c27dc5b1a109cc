#include "recorder/archive.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>

#include "recorder/identity.h"

namespace vramshim::recorder {
namespace {

using format::BlockType;

// Shares of the budget. The last file must be able to stay while its successor's checkpoint is
// written: two checkpoints and one file's segments have to fit.
constexpr uint64_t kCheckpointShare = 3;
constexpr uint64_t kSegmentsShare = kMaxSealedFiles;
// Left free for the empty blocks that announce trimming.
constexpr uint64_t kSlack = 4096;

format::BlockHeader Completed(format::BlockHeader header) {
  header.magic = format::kBlockMagic;
  header.checksum = format::HeaderChecksum(header);
  return header;
}

}  // namespace

Path Archive::PathOf(size_t index) const {
  return SegmentPath(placement_.work_folder, files_.entries[index].segment, format::kSealedSuffix);
}

// When the disk or a file is full, the newest events are worth more than the oldest.
template <typename Add>
bool Archive::DespiteLimits(History& history, Add add) {
  for (int restarts = 0; !add();) {
    // The folder went in mid-write. The next try notices that, and makes it again.
    constexpr int kMostRestarts = 3;
    if (errno == ENOENT && ++restarts <= kMostRestarts) continue;
    const bool disk_full = (errno == ENOSPC || errno == EDQUOT) && files_.count > 1;
    const bool file_full = errno == EFBIG && files_.count != 0 &&
                           files_.entries[files_.count - 1].segment != next_segment_;
    if (!disk_full && !file_full) return false;
    trouble_.ReportError("write more to", placement_.work_folder.c_str(),
                         "Older history is given up early to make room.");
    if (disk_full) DropOldest();
    if (file_full && !StartFile(history)) return false;
  }
  return true;
}

bool Archive::AddSegment(Records records, const format::Totals& totals, History& history) {
  const bool added = DespiteLimits(history, [&] {
    return HaveOpenFile(history) && packer_.Pack(records) &&
           AppendToLastFile(BlockType::kSegment, totals);
  });
  if (added) ++next_segment_;
  return added;
}

bool Archive::AddFacts(const format::Totals& totals, History& history) {
  const bool added = DespiteLimits(history, [&] {
    // Facts are small, so a file that takes no more segments still takes them.
    const bool open = files_.count != 0 && close_at_ != 0 && Exists(PathOf(files_.count - 1));
    return (open || HaveOpenFile(history)) && history.ListFacts(list_) &&
           packer_.Pack({list_.begin(), list_.size()}) &&
           AppendToLastFile(BlockType::kFacts, totals);
  });
  if (added) fact_changes_written_ = history.fact_changes();
  return added;
}

bool Archive::HaveOpenFile(History& history) {
  if (files_.count != 0 && close_at_ != 0 && !Exists(PathOf(files_.count - 1))) {
    trouble_.Report("%s was deleted. Recording goes on there, from the live state.",
                    placement_.work_folder.c_str());
    close_at_ = 0;
    while (files_.count != 0) DropOldest();
  }
  // Files are named by their first segment, so each must get one.
  return (files_.count != 0 &&
          (tail_.size < close_at_ ||
           (close_at_ != 0 && files_.entries[files_.count - 1].segment == next_segment_))) ||
         StartFile(history);
}

bool Archive::StartFile(History& history) {
  if (files_.count != 0 && files_.entries[files_.count - 1].segment == next_segment_)
    --files_.count;
  if (files_.count == kMaxSealedFiles) DropOldest();
  if (files_.count == 0) oldest_segment_ = next_segment_;
  if (!MakeFolders(placement_.work_folder, kFolderLevels)) return false;
  const Path path = SegmentPath(placement_.work_folder, next_segment_, format::kSealedSuffix);
  const Path unfinished = Path(path).Append(format::kUnfinishedSuffix);
  const format::FileHeader header =
      HeaderForFile(placement_.header, format::FileType::kSealed, next_segment_);
  Tail tail = {.size = sizeof(header)};
  const File file(unfinished, O_WRONLY | O_CREAT | O_TRUNC);
  if (!file || !file.Write(&header, sizeof(header), 0) ||
      (next_segment_ != 0 && !WriteCheckpoint(file, tail, history)) ||
      std::rename(unfinished.c_str(), path.c_str()) != 0) {
    Discard(unfinished);
    return false;
  }
  files_.entries[files_.count++] = {next_segment_, tail.size, ++files_started_};
  tail_ = tail;
  close_at_ = tail.size + (budget_ / kSegmentsShare);
  return true;
}

bool Archive::WriteCheckpoint(const File& file, Tail& tail, History& history) {
  if (!history.ListFacts(list_) || !packer_.Pack({list_.begin(), list_.size()})) return false;
  MakeRoom(tail.size + packer_.size());
  if (!Append(file, tail, {.type = BlockType::kFacts, .totals = totals_})) return false;

  // When it does not fit, the smallest things go first. Start just below what last did fit.
  constexpr uint64_t kFirstCut = 4096;
  constexpr uint64_t kCutFactor = 16;
  constexpr uint64_t kLastCut = uint64_t{1} << 40;
  least_amount_ = least_amount_ > kFirstCut ? least_amount_ / kCutFactor : 0;
  const Tail start = tail;
  for (;; least_amount_ = std::max(least_amount_ * kCutFactor, kFirstCut)) {
    if (!history.ListCheckpoint(least_amount_, list_)) return false;
    const bool complete = history.complete() && least_amount_ == 0;
    if (WriteCheckpointBlocks(file, tail, complete, least_amount_ >= kLastCut)) break;
    tail = start;
    if (errno != EOVERFLOW || !file.Truncate(tail.size)) return false;
  }
  RecordList().Swap(list_);
  // Nothing is deleted on the strength of a checkpoint that a power cut could take back.
  return placement_.mirrored() || fdatasync(file.descriptor()) == 0 || errno == EINVAL;
}

bool Archive::WriteCheckpointBlocks(const File& file, Tail& tail, bool complete, bool may_cut) {
  Records left(list_.begin(), list_.size());
  for (uint32_t part = 0;; ++part) {
    size_t count = 0;
    for (size_t bytes = 0; count < left.size(); ++count) {
      bytes += format::RecordSize(left[count]->shape);
      if (bytes > placement_.segment_size) break;
    }
    if (!packer_.Pack(left.first(count))) return false;
    left = left.subspan(count);
    if (tail.size + packer_.size() > budget_ / kCheckpointShare) {
      errno = EOVERFLOW;
      left = {};
      if (!may_cut || !packer_.Pack(left)) return false;
    }
    MakeRoom(tail.size + packer_.size());
    const format::BlockHeader header = {
        .type = left.empty() ? BlockType::kCheckpointEnd : BlockType::kCheckpoint,
        .flags = complete ? uint16_t{0} : format::kIncomplete,
        .part = part,
        .totals = totals_};
    if (!Append(file, tail, header)) return false;
    if (left.empty()) return true;
  }
}

bool Archive::AppendToLastFile(BlockType type, const format::Totals& totals) {
  MakeRoom(packer_.size());
  const File file(PathOf(files_.count - 1), O_WRONLY);
  if (!file) return false;
  if (!Append(file, tail_, {.type = type, .totals = totals})) {
    const int error = errno;
    file.Truncate(tail_.size);
    errno = error;
    return false;
  }
  files_.entries[files_.count - 1].size = tail_.size;
  totals_ = totals;
  return true;
}

bool Archive::Append(const File& file, Tail& tail, format::BlockHeader header) {
  const uint64_t facts_at = header.type == BlockType::kFacts ? tail.size : tail.facts_at;
  header.segment = next_segment_;
  header.facts_distance = facts_at == format::kUnknown ? facts_at : tail.size - facts_at;
  header.totals.oldest_segment = oldest_segment_;
  if (!file.Write(packer_.Finish(header), packer_.size(), tail.size)) return false;
  tail = {tail.size + packer_.size(), facts_at};
  return true;
}

void Archive::MakeRoom(uint64_t bytes) {
  // The last file stays until the next is published, unless it is the outcome of a join.
  const size_t kept = close_at_ == 0 ? 0 : 1;
  while (files_.count > kept && files_.TotalSize() + bytes + kSlack > budget_) DropOldest();
}

void Archive::DropOldest() {
  oldest_segment_ = files_.count > 1 ? files_.entries[1].segment : next_segment_;
  if (files_.count > 1 && close_at_ != 0) {
    // Say so first, or after a kill the reader would take the file for lost.
    struct [[gnu::packed]] {
      format::BlockHeader header;
      uint32_t size = format::BlockSize(0);
    } notice;
    format::Totals totals = totals_;
    totals.oldest_segment = oldest_segment_;
    notice.header = Completed({
        .type = BlockType::kNotice,
        .segment = next_segment_,
        .facts_distance =
            tail_.facts_at == format::kUnknown ? tail_.facts_at : tail_.size - tail_.facts_at,
        .totals = totals,
    });
    const File file(PathOf(files_.count - 1), O_WRONLY);
    if (file.Write(&notice, sizeof(notice), tail_.size)) tail_.size += sizeof(notice);
    file.Truncate(tail_.size);
    files_.entries[files_.count - 1].size = tail_.size;
  }
  unlink(PathOf(0).c_str());
  files_.RemoveAt(0);
}

void Archive::PrepareToJoin() {
  const auto largest_moved = [&] {
    return std::ranges::max_element(files_.entries + 1, files_.entries + files_.count, {},
                                    &SealedFiles::Entry::size)
        ->size;
  };
  while (files_.count > 1 && files_.TotalSize() + largest_moved() > budget_) DropOldest();
  close_at_ = 0;
}

}  // namespace vramshim::recorder
