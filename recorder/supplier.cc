#include "recorder/supplier.h"

#include <algorithm>
#include <cerrno>

#include "recorder/housekeeping.h"

namespace vramshim::recorder {
namespace {

constexpr uint64_t kSpareSegments = 2;
constexpr uint64_t kHeartbeatPeriod = kSecond;
constexpr uint64_t kRetryPeriod = 250 * kMillisecond;
// When writing behind: how soon new records are sealed, and how soon a mere heartbeat is.
constexpr uint64_t kSealPeriod = 250 * kMillisecond;
constexpr uint64_t kIdleSealPeriod = 10 * kSecond;

class Supplier {
 public:
  Supplier(Ring& ring, const Placement& placement) : ring_(ring), placement_(placement) {}

  [[noreturn]] void Run() {
    for (;;) {
      const uint32_t rings = ring_.bell.rings();
      const format::Ending ending = ring_.GetEnding();
      now_ = internal::Now();
      RenewStatus(ending);
      ReopenAfterFailedExec(ending);
      if (ending.kind != format::EndKind::kNone) {
        Stop(ending);
      } else {
        if (MakeSegment(ending)) continue;
        CheckFolder();
        if (placement_.written_behind()) SealOnTime();
      }
      if (RemoveSealed(ending)) continue;
      const bool hurried = placement_.written_behind() || ring_.supply_failing.load();
      ring_.bell.Wait(rings, hurried ? kSealPeriod / 2 : kHeartbeatPeriod);
    }
  }

 private:
  // Only this thread unmaps, so it needs no claim.
  void RenewStatus(format::Ending ending) {
    const uint64_t ready = ring_.ready.load();
    const uint64_t current = ring_.Current();
    if (current >= ready) return;
    format::LiveStatus& status = ring_[current].status();
    std::atomic_ref(status.heartbeat_unix_ns).store(UnixTimeNs());
    std::atomic_ref(status.ending).store(ending);
  }

  bool MakeSegment(format::Ending ending) {
    const uint64_t segment = ring_.ready.load();
    if (segment > ring_.Current() + kSpareSegments ||
        segment - ring_.removed.load() >= kMaxLiveSegments || now_ < retry_at_) {
      return false;
    }
    uint64_t* words = MapSegment(placement_, segment);
    if (words == nullptr && errno == ENOENT && RestoreFolder()) {
      words = MapSegment(placement_, segment);
    }
    if (words == nullptr) {
      ring_.trouble.ReportError("write to", placement_.work_folder.c_str(),
                                "Events are dropped and counted until that is mended.");
      retry_at_ = now_ + kRetryPeriod;
      if (!ring_.supply_failing.exchange(true)) ring_.bell.Ring();
      return false;
    }
    ring_[segment].words = words;
    // After a failed exec, this is what takes back the ending that was sealed.
    std::atomic_ref(ring_[segment].status().ending).store(ending);
    ring_[segment].chunks_taken.store(0);
    ring_.supply_failing.store(false);
    ring_.stalled_since_ns.store(0);
    ring_.ready.store(segment + 1, std::memory_order_release);
    ring_.bell.Ring();
    return true;
  }

  bool RemoveSealed(format::Ending ending) {
    const uint64_t segment = ring_.removed.load();
    if (segment == ring_.sealed.load(std::memory_order_acquire)) return false;
    // One live file stays until the ending is sealed. It is what tells a kill from a cut file.
    const bool ending_sealed =
        ending.kind != format::EndKind::kNone && ring_.sealing_stopped.load() == ending.revision;
    if (segment + 1 == ring_.ready.load() && !ending_sealed) return false;
    RemoveSegment(placement_, segment, ring_[segment].words);
    ring_.removed.store(segment + 1);
    retry_at_ = 0;
    ring_.bell.Ring();
    return true;
  }

  // Leaves no segment to write to, which hands all of them to the sealer.
  void RollPastAll() {
    for (uint64_t current = 0; (current = ring_.Current()) < ring_.ready.load();) {
      ring_.RollOver(current);
    }
  }

  void Stop(format::Ending ending) {
    const uint64_t ready = ring_.ready.load();
    const bool all_removed = ring_.removed.load() == ready;
    if (!all_removed) std::atomic_ref(ring_[ready - 1].status().ending).store(ending);
    RollPastAll();
    if (ring_.supply_stopped.exchange(ending.revision) != ending.revision) ring_.bell.Ring();

    const std::atomic<uint16_t>& last_to_stop =
        placement_.mirrored() ? ring_.copying_stopped : ring_.sealing_stopped;
    if (!all_removed || last_to_stop.load() != ending.revision ||
        ring_.wound_up.load() == ending.revision) {
      return;
    }
    if (placement_.mirrored()) RemoveLocalFolder(placement_.work_folder);
    local_folder_removed_ = placement_.mirrored();
    ring_.wound_up.store(ending.revision);
    ring_.bell.Ring();
  }

  void ReopenAfterFailedExec(format::Ending ending) {
    if (local_folder_removed_ && ending.revision != ring_.wound_up.load()) {
      local_folder_removed_ = !MakeWorkFolder(placement_);
    }
  }

  bool RestoreFolder() {
    ring_.trouble.Report("%s was deleted. Recording goes on there, from the live state.",
                         placement_.work_folder.c_str());
    // The segments that are mapped have no names any more, and would not survive a kill.
    RollPastAll();
    return MakeWorkFolder(placement_);
  }

  void CheckFolder() {
    if (!placement_.segments_are_files || now_ < check_at_) return;
    check_at_ = now_ + kHeartbeatPeriod;
    const uint64_t newest = ring_.ready.load() - 1;
    if (ring_.Current() <= newest &&
        !Exists(SegmentPath(placement_.work_folder, newest, format::kLiveSuffix))) {
      RestoreFolder();
    }
  }

  void SealOnTime() {
    const uint64_t current = ring_.Current();
    if (current != timed_segment_) {
      timed_segment_ = current;
      timed_since_ = now_;
    }
    // While the sealer is behind, half-empty segments would only use up the ring.
    if (current + 1 >= ring_.ready.load() || current != ring_.sealed.load()) return;
    const bool has_records = ring_[current].chunks_taken.load() != 0;
    if (now_ - timed_since_ >= (has_records ? kSealPeriod : kIdleSealPeriod)) {
      ring_.RollOver(current);
    }
  }

  Ring& ring_;
  const Placement& placement_;
  uint64_t now_ = 0;
  uint64_t retry_at_ = 0;
  uint64_t check_at_ = 0;
  bool local_folder_removed_ = false;
  uint64_t timed_segment_ = 0;
  uint64_t timed_since_ = internal::Now();
};

}  // namespace

void Supply(Ring& ring, const Placement& placement) { Supplier(ring, placement).Run(); }

}  // namespace vramshim::recorder
