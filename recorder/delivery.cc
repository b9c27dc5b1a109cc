#include "recorder/delivery.h"

#include <cerrno>

#include "recorder/headers.h"
#include "recorder/sealed_files.h"

namespace vramshim::recorder {
namespace {

using format::BlockType;

// Nothing if the sealer is still writing it.
std::optional<BlockAt> WholeBlockAt(const File& file, uint64_t offset, uint64_t size) {
  const std::optional<BlockAt> block = FindNextBlock(file, offset, size);
  return block && block->end() <= size ? block : std::nullopt;
}

uint64_t EndOfCheckpoint(const File& file, uint64_t segment, uint64_t size) {
  uint64_t end = sizeof(format::FileHeader);
  if (segment == 0) return end;
  while (const std::optional<BlockAt> block = WholeBlockAt(file, end, size)) {
    end = block->end();
    if (block->header.type == BlockType::kCheckpointEnd) break;
  }
  return end;
}

}  // namespace

bool Delivery::CatchUp() {
  for (;;) {
    if (CopyFiles()) return destination_.Commit();
    const int error = errno;
    destination_.Commit();
    if (destination_.needs_survey() || !destination_.MakeWay(error)) {
      errno = error;
      return false;
    }
    ForgetPlace();
  }
}

bool Delivery::CopyFiles() {
  const SealedFiles files = SealedFiles::List(spool_, format::kSealedSuffix);
  const uint64_t next = destination_.next_segment().value_or(0);
  size_t first = 0;
  while (first + 1 < files.count && files.entries[first + 1].segment <= next) ++first;
  for (size_t index = first; index < files.count; ++index) {
    if (!CopyFile(files.entries[index].segment)) return false;
  }
  return true;
}

bool Delivery::CopyFile(uint64_t segment) {
  const File from(SegmentPath(spool_, segment, format::kSealedSuffix), O_RDONLY | O_NOFOLLOW);
  // If it was trimmed meanwhile, the next file's checkpoint stands in for it.
  if (!from) return errno == ENOENT;
  const uint64_t size = from.Size();
  const std::pair file = {segment, from.Inode()};
  if (std::exchange(file_, file) != file) offset_ = sizeof(format::FileHeader);
  if (destination_.WantsFileAt(segment)) {
    const uint64_t end = EndOfCheckpoint(from, segment, size);
    if (!destination_.StartFile(segment, from, end)) return false;
    offset_ = end;
  }
  while (const std::optional<BlockAt> block = WholeBlockAt(from, offset_, size)) {
    const BlockType type = block->header.type;
    if ((type == BlockType::kSegment || type == BlockType::kFacts) &&
        block->header.segment >= destination_.next_segment()) {
      if (!destination_.Append(from, *block)) return false;
      if (block->end() < size) progress_.Ring();
    }
    offset_ = block->end();
  }
  return true;
}

}  // namespace vramshim::recorder
