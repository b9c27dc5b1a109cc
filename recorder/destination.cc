#include "recorder/destination.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "recorder/identity.h"
#include "recorder/placement.h"
#include "recorder/room.h"
#include "recorder/writer.h"

namespace vramshim::recorder {
namespace {

using format::BlockType;

constexpr size_t kMostFiles = 8;
constexpr uint64_t kHeaderSize = sizeof(format::FileHeader);
// Left free for the empty block that announces trimming.
constexpr uint64_t kSlack = 4096;
// Files this small are not worth giving back.
constexpr uint64_t kLeastAllowance = uint64_t{128} << 10;
// We never take the last of a disk.
constexpr uint64_t kLeastFree = uint64_t{2} << 20;
constexpr uint64_t kRefusalPeriod = 60 * kSecond;

// The last block before any that is cut, zeroed or out of place.
std::optional<BlockAt> LastUnbrokenBlock(const File& file, uint64_t size) {
  std::optional<BlockAt> last;
  for (uint64_t offset = kHeaderSize;; offset = last->end()) {
    const std::optional<format::BlockHeader> header = ReadBlockHeader(file, offset);
    if (!header) return last;
    const BlockAt block = {offset, *header};
    if (block.end() > size || !EndsWhole(file, block)) return last;
    last = block;
  }
}

}  // namespace

Path Destination::PathOf(size_t index) const {
  return SegmentPath(folder_, files_.entries[index].segment, format::kSealedSuffix);
}

bool Destination::WantsFileAt(uint64_t segment) {
  if (!can_append_ || segment > next_segment_) return true;
  if (segment <= files_.last().segment) return false;
  // A file that the allowance has shrunk under goes as soon as another can stand in for it.
  if (must_start_file_ || tail_.size > allowance_) return true;
  return segment == next_segment_ && tail_.size - checkpoint_size_ >= allowance_ / kMostFiles;
}

bool Destination::Begin() { return StartFile(0, File(), kHeaderSize); }

bool Destination::StartFile(uint64_t segment, const File& from, uint64_t end) {
  if (!Commit()) return false;
  const bool continues = can_append_ && segment <= next_segment_;
  if (files_.count >= kMostFiles) DropOldest();
  if ((end > kHeaderSize && !MakeRoom(end)) || !MakeFolders(folder_, kFolderLevels)) return false;
  const uint64_t oldest_before = oldest_segment_;
  if (!continues) oldest_segment_ = segment;
  if (!continues && segment != 0 && flags_ == 0) flags_ |= format::kInterrupted;

  NewFile file(SegmentPath(folder_, segment, format::kSealedSuffix));
  const format::FileHeader header = HeaderForFile(process_, format::FileType::kSealed, segment);
  Tail tail = {.size = kHeaderSize};
  bool ok = file.Write(&header, sizeof(header), 0);
  for (uint64_t offset = kHeaderSize; ok && offset < end;) {
    const std::optional<BlockAt> block = FindNextBlock(from, offset, end);
    ok = block && Load(from, *block) && Write(file, tail, block->header);
    if (ok) offset = block->end();
  }
  if (!ok || !file.Publish()) {
    oldest_segment_ = oldest_before;
    return false;
  }
  // A file of this name or a later one had nothing that could be appended to.
  for (; files_.count != 0 && files_.last().segment >= segment; --files_.count) {
    if (files_.last().segment != segment) unlink(PathOf(files_.count - 1).c_str());
  }
  files_.entries[files_.count++] = {segment, tail.size};
  tail_ = tail;
  checkpoint_size_ = tail.size;
  next_segment_ = segment;
  can_append_ = true;
  must_start_file_ = synced_ = false;
  while (!continues && files_.count > 1) DropOldest();
  Trim(0);
  return true;
}

bool Destination::Append(const File& from, const BlockAt& block) {
  return Load(from, block) && AppendLoaded(block.header);
}

bool Destination::Load(const File& from, const BlockAt& block) {
  return block_.Resize(block.end() - block.offset) &&
         from.Read(block_.begin(), block_.size(), block.offset);
}

// What a block's header says of the other blocks and files is true only of the spool.
bool Destination::Write(const File& file, Tail& tail, format::BlockHeader header) {
  const uint64_t facts_at = header.type == BlockType::kFacts ? tail.size : tail.facts_at;
  header.facts_distance = facts_at == format::kUnknown ? facts_at : tail.size - facts_at;
  header.totals.oldest_segment = oldest_segment_;
  header.flags |= flags_;
  header.checksum = format::HeaderChecksum(header);
  std::memcpy(block_.begin(), &header, sizeof(header));
  if (!file.Write(block_.begin(), block_.size(), tail.size)) return false;
  tail = {tail.size + block_.size(), facts_at, header};
  return true;
}

bool Destination::OpenLastFile() {
  if (open_) return true;
  const File& file = open_.emplace(PathOf(files_.count - 1), O_RDWR | O_NOFOLLOW);
  if (file && file.Size() == tail_.size) return true;
  if (file || errno == ENOENT || errno == ESTALE) {
    needs_survey_ = true;
    errno = ESTALE;
  }
  open_.reset();
  return false;
}

bool Destination::AppendLoaded(const format::BlockHeader& header) {
  if (!OpenLastFile() || !MakeRoom(block_.size())) return false;
  const uint64_t start = tail_.size;
  if (!Write(*open_, tail_, header)) {
    const int error = errno;
    if (open_->Size() > start) open_->Truncate(start);
    open_.reset();
    errno = error;
    return false;
  }
  files_.last().size = tail_.size;
  next_segment_ = SegmentAfter(header);
  // A copy onto the file begins by emptying it. If that came just before our write, the size is
  // right and there is a hole, where the last word was never zero.
  uint64_t word = 0;
  if (on_network_ || (open_->Read(&word, sizeof(word), start - sizeof(word)) && word != 0)) {
    return true;
  }
  needs_survey_ = true;
  errno = ESTALE;
  return false;
}

bool Destination::Commit() {
  const bool closed = !open_ || open_->Close();
  open_.reset();
  needs_survey_ |= !closed;
  return closed;
}

bool Destination::MakeRoom(uint64_t bytes) {
  const uint64_t unmeasured = written_since_measured_ + bytes;
  if (unmeasured > allowance_ / kMostFiles || unmeasured + kLeastFree > free_) MindTheRoom();
  Trim(bytes);
  if (bytes + kLeastFree > free_) {
    errno = ENOSPC;
    return false;
  }
  written_since_measured_ += bytes;
  return true;
}

void Destination::MindTheRoom() {
  const std::optional<Room> room = RoomAt(folder_);
  if (refused_above_ < budget_ && internal::Now() - refused_at_ns_ > kRefusalPeriod) {
    refused_above_ *= 2;
    refused_at_ns_ = internal::Now();
  }
  const uint64_t share = room ? DiskAllowance(*room, files_.TotalSize()) : budget_;
  allowance_ = std::min(budget_, std::max(std::min(share, refused_above_), kLeastAllowance));
  free_ = room ? room->free : UINT64_MAX;
  on_network_ = room && room->on_network;
  written_since_measured_ = 0;
  Trim(0);
}

// The last file stays until the next is published.
void Destination::Trim(uint64_t bytes) {
  while (files_.count > 1 && files_.TotalSize() + bytes + kSlack > allowance_) {
    if (files_.TotalSize() + bytes + kSlack <= budget_) flags_ |= format::kShortOfRoom;
    DropOldest();
  }
}

void Destination::DropOldest() {
  // Nothing is deleted on the strength of a checkpoint that a power cut could take back.
  if (!std::exchange(synced_, true)) {
    fdatasync(File(PathOf(files_.count - 1), O_WRONLY | O_NOFOLLOW).descriptor());
  }
  unlink(PathOf(0).c_str());
  files_.RemoveAt(0);
  oldest_segment_ = std::max(oldest_segment_, files_.entries[0].segment);
}

bool Destination::MakeWay(int error) {
  if (error == EFBIG) return !std::exchange(must_start_file_, true);
  if (error != ENOSPC && error != EDQUOT) return false;
  flags_ |= format::kShortOfRoom;
  const uint64_t held = files_.TotalSize();
  if (held <= kLeastAllowance) return false;
  refused_above_ = std::max(held / 4, kLeastAllowance);
  refused_at_ns_ = internal::Now();
  MindTheRoom();
  // The last file stays, since the spool may not outlive the job, nor the room be there again.
  return files_.TotalSize() < held;
}

void Destination::CheckFiles() {
  needs_survey_ |= SealedFiles::List(folder_, format::kSealedSuffix) != files_;
}

bool Destination::Survey(bool distrust) {
  open_.reset();
  needs_survey_ = true;
  can_append_ = false;
  files_ = SealedFiles::List(folder_, format::kSealedSuffix);
  // From the newest back, for as long as each file reaches the one after it.
  size_t first = files_.count;
  while (first > 0) {
    SealedFiles::Entry& entry = files_.entries[first - 1];
    const File file(PathOf(first - 1), O_RDWR | O_NOFOLLOW);
    if (!file) return false;
    format::FileHeader header;
    const HeaderState state = ReadFileHeader(file, header);
    const bool is_good = state == HeaderState::kGood;
    if (is_good ? header.recording_id != process_.recording_id : state == HeaderState::kNewer) {
      errno = EEXIST;
      return false;
    }
    std::optional<BlockAt> last;
    if (is_good) {
      last = distrust && !can_append_ ? LastUnbrokenBlock(file, entry.size)
                                      : FindLastBlock(file, entry.size);
    }
    const uint64_t end = last ? SegmentAfter(last->header) : entry.segment;
    if (can_append_ && end < files_.entries[first].segment) break;
    // Only a segment shows that the checkpoint before it is whole.
    if (!is_good || (end == entry.segment && end != 0)) {
      if (can_append_ || files_.count == 1) break;
      unlink(PathOf(--first).c_str());
      files_.RemoveAt(first);
      continue;
    }
    const uint64_t size = last ? last->end() : kHeaderSize;
    if (size != std::exchange(entry.size, size) && !file.Truncate(size)) return false;
    if (!std::exchange(can_append_, true)) {
      tail_ = {.size = size};
      if (last) tail_.last = last->header;
      if (last && last->header.facts_distance <= last->offset) {
        tail_.facts_at = last->offset - last->header.facts_distance;
      }
      flags_ |= tail_.last.flags & (format::kShortOfRoom | format::kInterrupted);
      next_segment_ = end;
    }
    --first;
  }
  checkpoint_size_ = 0;
  if (can_append_) {
    oldest_segment_ = files_.entries[first].segment;
    for (; first > 0; --first) DropOldest();
  }
  needs_survey_ = false;
  return true;
}

bool Destination::Complete(Bell* joining) {
  if (!can_append_) return true;
  // A file is joined to the first before it goes, so for a moment it is there twice.
  while (joining != nullptr && files_.count > 1) {
    const size_t count = files_.count;
    Trim(std::ranges::max_element(files_.entries + 1, files_.entries + count, {},
                                  &SealedFiles::Entry::size)
             ->size);
    if (files_.count == count) break;
  }
  // Without a notice, the reader would take the files that were trimmed for lost.
  if (tail_.last.magic != 0 && tail_.last.totals.oldest_segment != oldest_segment_) {
    constexpr auto kSize = static_cast<uint32_t>(format::BlockSize(0));
    if (!block_.Resize(kSize)) return false;
    std::memcpy(block_.end() - sizeof(kSize), &kSize, sizeof(kSize));
    if (!AppendLoaded({.magic = format::kBlockMagic,
                       .type = BlockType::kNotice,
                       .segment = next_segment_,
                       .totals = tail_.last.totals})) {
      return false;
    }
  }
  if (!Commit()) return false;
  if (joining != nullptr && files_.count > 1) {
    // Files that cannot be joined are as good apart.
    files_.Join(folder_, *joining);
    needs_survey_ = true;
  }
  return MarkComplete();
}

bool Destination::MarkComplete() {
  format::FileHeader process = process_;
  process.optional_features &= ~format::kWrittenBehind;
  for (size_t index = 0; index < files_.count; ++index) {
    const format::FileHeader header =
        HeaderForFile(process, format::FileType::kSealed, files_.entries[index].segment);
    File file(PathOf(index), O_WRONLY | O_NOFOLLOW);
    if (!file || !file.Write(&header, sizeof(header), 0) || !file.Close()) return false;
  }
  return true;
}

}  // namespace vramshim::recorder
