#include "recorder/mirror.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>

namespace vramshim::recorder {
namespace {

constexpr uint64_t kRetryPeriod = 500 * kMillisecond;
constexpr uint64_t kPiece = 4 << 20;

class Copier {
 public:
  Copier(Ring& ring, const Placement& placement) : ring_(ring), placement_(placement) {}

  bool CatchUp(const SealedFiles& files) {
    if (files.count == 0) return true;
    // Deleting first keeps the copy within the budget.
    while (copies_.count != 0 && copies_.entries[0].segment < files.entries[0].segment) {
      Path path = Remote(copies_.entries[0].segment);
      if (copies_.entries[0].size == 0) path.Append(format::kUnfinishedSuffix);
      if (unlink(path.c_str()) != 0 && errno != ENOENT && errno != ENOTDIR) return false;
      copies_.RemoveAt(0);
    }
    for (size_t index = 0; index < files.count; ++index) {
      const SealedFiles::Entry& original = files.entries[index];
      if (index == copies_.count) copies_.entries[copies_.count++] = {};
      if (copies_.entries[index].serial != original.serial) {
        copies_.entries[index] = {original.segment, 0, original.serial};
      }
      if (!Copy(original, copies_.entries[index])) return false;
      // TMPDIR is often memory, so a finished file does not linger there.
      if (index + 1 < files.count && original.segment >= oldest_local_) {
        unlink(Local(original.segment).c_str());
        oldest_local_ = files.entries[index + 1].segment;
      }
    }
    return true;
  }

  void Join() { copies_.Join(placement_.folder, ring_.bell); }

 private:
  Path Local(uint64_t segment) const {
    return SegmentPath(placement_.work_folder, segment, format::kSealedSuffix);
  }
  Path Remote(uint64_t segment) const {
    return SegmentPath(placement_.folder, segment, format::kSealedSuffix);
  }

  bool Copy(const SealedFiles::Entry& original, SealedFiles::Entry& copy) {
    if (copy.size >= original.size) return true;
    const File from(Local(original.segment), O_RDONLY);
    // It was trimmed meanwhile, and the next list will say so.
    if (!from) return errno == ENOENT;
    const Path path = Remote(original.segment);
    if (copy.size != 0 && !Exists(path)) {
      ring_.trouble.Report("%s was deleted. Recording goes on there.", placement_.folder.c_str());
      copy.size = 0;
    }
    const bool is_new = copy.size == 0;
    if (is_new && !MakeFolders(placement_.folder, kFolderLevels)) return false;
    const Path unfinished = Path(path).Append(format::kUnfinishedSuffix);
    File to(is_new ? unfinished : path, is_new ? O_WRONLY | O_CREAT | O_TRUNC : O_WRONLY);
    bool ok = static_cast<bool>(to);
    for (uint64_t at = copy.size; ok && at < original.size; at += kPiece) {
      if (at != copy.size) ring_.bell.Ring();
      ok = CopyBytes(from, at, to, at, std::min(kPiece, original.size - at));
    }
    if (!ok || !to.Close() || (is_new && std::rename(unfinished.c_str(), path.c_str()) != 0)) {
      Discard(unfinished);
      return false;
    }
    copy.size = original.size;
    ring_.bell.Ring();
    return true;
  }

  Ring& ring_;
  const Placement& placement_;
  SealedFiles copies_;
  uint64_t oldest_local_ = 0;
};

}  // namespace

void Mirror(Ring& ring, const Placement& placement, SharedSealedFiles& sealed) {
  Copier copier(ring, placement);
  for (;;) {
    const uint32_t rings = ring.bell.rings();
    const format::Ending ending = ring.GetEnding();
    const bool wind_up = ending.kind != format::EndKind::kNone &&
                         ring.sealing_stopped.load() == ending.revision &&
                         ring.copying_stopped.load() != ending.revision;
    const SharedSealedFiles::State state = sealed.Get();
    if (!wind_up && state.segments == ring.copied.load()) {
      ring.bell.Wait(rings, 3600 * kSecond);
    } else if (copier.CatchUp(state.files)) {
      if (wind_up) {
        // After an exec, which may yet fail, the files must stay as the sealer knows them.
        if (ending.kind == format::EndKind::kExit) copier.Join();
        ring.copying_stopped.store(ending.revision);
      }
      ring.copying_failing.store(false);
      ring.copied.store(state.segments);
      ring.bell.Ring();
    } else {
      Path consequence("Until that is mended the recording stays in ");
      consequence.Append(placement.work_folder.view());
      ring.trouble.ReportError("write to", placement.folder.c_str(), consequence.c_str());
      if (!ring.copying_failing.exchange(true)) ring.bell.Ring();
      Bell().Wait(0, kRetryPeriod);
    }
  }
}

}  // namespace vramshim::recorder
