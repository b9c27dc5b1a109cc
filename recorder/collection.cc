#include "recorder/collection.h"

#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <ctime>
#include <utility>

#include "recorder/delivery.h"
#include "recorder/destination.h"
#include "recorder/headers.h"
#include "recorder/identity.h"
#include "recorder/pages.h"
#include "recorder/process_summary.h"
#include "recorder/room.h"
#include "recorder/sealed_files.h"
#include "recorder/spool.h"

namespace vramshim::recorder {
namespace {

constexpr time_t kLongestWaitSeconds = time_t{7} * 24 * 3600;
constexpr uint64_t kMostWaitingBytes = uint64_t{64} << 20;
constexpr uint64_t kWaitingShare = 16;  // Of the file system, if that is less.

bool Lock(const File& spool, IfTaken if_taken) {
  constexpr int kTries = 400;
  for (int tries = 1; flock(spool.descriptor(), LOCK_EX | LOCK_NB) != 0; ++tries) {
    if (errno != EWOULDBLOCK || if_taken == IfTaken::kSkip || tries == kTries) return false;
    Bell().Wait(0, 5 * kMillisecond);
  }
  return true;
}

// Without the chunks that were never used.
bool CopyLiveFile(const Path& spool, const Path& folder, SealedFiles::Entry entry) {
  constexpr size_t kChunkWords = format::kChunkSize / 8;
  const File from(SegmentPath(spool, entry.segment, format::kLiveSuffix), O_RDONLY | O_NOFOLLOW);
  format::FileHeader header;
  if (ReadFileHeader(from, header) != HeaderState::kGood) return false;
  size_t chunks = std::min(header.chunk_count, format::kMaxSegmentSize / format::kChunkSize);
  for (uint64_t word = 0; chunks > 0; --chunks) {
    if (!from.Read(&word, sizeof(word), chunks * format::kChunkSize)) return false;
    if (word != format::kEmptyChunk) break;
  }
  Pages<uint64_t> words;
  if (!words.Resize((chunks + 1) * kChunkWords) || !from.Read(words.begin(), words.size() * 8, 0)) {
    return false;
  }
  header.chunk_count = chunks;
  header.optional_features &= ~format::kWrittenBehind;
  header = HeaderForFile(header, format::FileType::kLive, entry.segment);
  std::memcpy(words.begin(), &header, sizeof(header));
  const Path path = SegmentPath(folder, entry.segment, format::kLiveSuffix);
  NewFile to(path);
  return to.Write(words.begin(), words.size() * 8, 0) && to.Publish();
}

bool SealedTheEnding(const Path& spool) {
  SealedFiles files = SealedFiles::List(spool, format::kSealedSuffix);
  if (files.count == 0) return false;
  const File file(SegmentPath(spool, files.last().segment, format::kSealedSuffix), O_RDONLY);
  const std::optional<BlockAt> last = FindLastBlock(file, file.Size());
  return last && last->header.totals.ending.kind != format::EndKind::kNone;
}

struct Waiting {
  char name[32];
  bool has_failure;
  time_t since;
  uint64_t bytes;
};

void CollectAllIn(const Path& spools, std::string_view prefix, IfTaken if_taken) {
  struct stat status = {};
  if (lstat(spools.c_str(), &status) != 0 || status.st_uid != geteuid()) return;
  Pages<Waiting> waiting;
  FolderReader reader(spools);
  for (FolderEntry entry{}; reader.Next(entry);) {
    const Path spool = spools / entry.name;
    if (!entry.is_folder || entry.name.size() >= sizeof(Waiting::name)) continue;
    if (lstat(spool.c_str(), &status) != 0) continue;
    SpoolLabel label;
    const bool is_labelled = ReadLabel(spool, label);
    if (is_labelled && !IsAbandoned(spool)) continue;
    if (is_labelled && std::string_view(label.folder).starts_with(prefix)) {
      // In another container the same path may be another folder. One that was removed stays so.
      const Path folder(label.folder);
      const bool is_there = HoldsRecording(folder, label.process) ||
                            (label.opened == 0 && IsOnThisHost(label.process));
      if (is_there && CollectSpool(spool, folder, if_taken)) continue;
    }
    if (std::time(nullptr) - status.st_mtime > kLongestWaitSeconds) {
      RemoveSpool(spool);
    } else if (is_labelled) {
      Waiting found = {.has_failure = SummariseProcess(spool).sealed_ooms != 0,
                       .since = status.st_mtime,
                       .bytes = SealedFiles::List(spool, format::kSealedSuffix).TotalSize() +
                                SealedFiles::List(spool, format::kLiveSuffix).TotalSize()};
      std::ranges::copy(entry.name, found.name);
      if (!waiting.Push(found)) break;
    }
  }
  const std::optional<Room> room = RoomAt(spools);
  const uint64_t limit = std::min(kMostWaitingBytes, room ? room->total / kWaitingShare : 0);
  std::ranges::sort(waiting, std::ranges::greater(),
                    [](const Waiting& each) { return std::pair(each.has_failure, each.since); });
  uint64_t bytes = 0;
  for (const Waiting& each : waiting) {
    bytes += each.bytes;
    if (bytes <= limit || &each == waiting.begin()) continue;
    const File spool(spools / each.name, O_RDONLY | O_DIRECTORY);
    if (Lock(spool, IfTaken::kSkip)) RemoveSpool(spools / each.name);
  }
}

}  // namespace

bool HoldsRecording(const Path& folder, const format::FileHeader& process) {
  const SealedFiles files = SealedFiles::List(folder, format::kSealedSuffix);
  return std::any_of(files.entries, files.entries + files.count, [&](SealedFiles::Entry entry) {
    const File file(SegmentPath(folder, entry.segment, format::kSealedSuffix), O_RDONLY);
    format::FileHeader header;
    return ReadFileHeader(file, header) == HeaderState::kGood &&
           header.recording_id == process.recording_id;
  });
}

bool CollectSpool(const Path& spool, const Path& folder, IfTaken if_taken) {
  const File lock(spool, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
  SpoolLabel label;
  if (!lock || !Lock(lock, if_taken) || !ReadLabel(spool, label)) return !Exists(spool);
  Bell nobody;
  Destination destination(folder, label.process, label.budget);
  if (!destination.Survey(false) || !Delivery(spool, destination, nobody).CatchUp() ||
      !MakeFolders(folder, kFolderLevels)) {
    return false;
  }
  // Newest first, so that a collection that is cut short shows as a hole and not as the end.
  const SealedFiles live = SealedFiles::List(spool, format::kLiveSuffix);
  for (size_t index = live.count; index-- > 0;) {
    if (!CopyLiveFile(spool, folder, live.entries[index])) return false;
  }
  if ((live.count != 0 || SealedTheEnding(spool)) && !destination.Complete(nullptr)) return false;
  RemoveSpool(spool);
  return true;
}

void CollectSpools(const Path& local_root, std::string_view prefix, IfTaken if_taken) {
  CollectAllIn(SharedMemorySpools(geteuid()), prefix, if_taken);
  CollectAllIn(LocalSpools(local_root), prefix, if_taken);
}

}  // namespace vramshim::recorder
