#pragma once

#include <cstdint>

#include "recorder/block_packer.h"
#include "recorder/history.h"
#include "recorder/placement.h"
#include "recorder/sealed_files.h"

namespace vramshim::recorder {

// Appends blocks to the sealed files, and keeps those within their budget. After a failure, with
// its cause in errno, the files are as they were and the call may be repeated.
class Archive {
 public:
  Archive(const Placement& placement, uint64_t budget, Trouble& trouble)
      : placement_(placement), budget_(budget), trouble_(trouble) {}

  // `history` must cover all earlier segments, and `totals` this one too.
  bool AddSegment(Records records, const format::Totals& totals, History& history);

  // Writes the facts if they have changed, and the totals in any case.
  bool AddFacts(const format::Totals& totals, History& history);
  bool FactsAreStale(const History& history) const {
    return fact_changes_written_ != history.fact_changes();
  }

  // Trims so that joining the files keeps within the budget, and leaves them closed.
  void PrepareToJoin();
  void Join(Bell& progress) { files_.Join(placement_.work_folder, progress); }

  const SealedFiles& files() const { return files_; }

 private:
  // A file that blocks are being appended to.
  struct Tail {
    uint64_t size = 0;
    uint64_t facts_at = format::kUnknown;
  };

  Path PathOf(size_t index) const;
  template <typename Add>
  bool DespiteLimits(History& history, Add add);
  bool HaveOpenFile(History& history);
  bool StartFile(History& history);
  bool WriteCheckpoint(const File& file, Tail& tail, History& history);
  bool WriteCheckpointBlocks(const File& file, Tail& tail, bool complete, bool may_cut);
  bool AppendToLastFile(format::BlockType type, const format::Totals& totals);
  bool Append(const File& file, Tail& tail, format::BlockHeader header);
  void MakeRoom(uint64_t bytes);
  void DropOldest();

  const Placement& placement_;
  const uint64_t budget_;
  Trouble& trouble_;
  BlockPacker packer_;
  RecordList list_;
  SealedFiles files_;
  Tail tail_;                // Of the last file.
  uint64_t close_at_ = 0;    // The size at which the last file takes no more segments.
  format::Totals totals_{};  // As last written.
  uint64_t files_started_ = 0;
  uint64_t next_segment_ = 0;
  uint64_t oldest_segment_ = 0;
  uint64_t fact_changes_written_ = 0;
  uint64_t least_amount_ = 0;  // Raised while checkpoints do not fit.
};

}  // namespace vramshim::recorder
