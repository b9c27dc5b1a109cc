// The specification of a vramshim recording. record_kinds.h lists what records say;
// this file says how they are stored. All integers are little-endian.
//
// FOLDERS
//
//   VRAMSHIM_DIR/<job>/<process>/0000000000.vseg        sealed: segments 0 to 411
//                                0000000412.vseg        sealed: a checkpoint, then 412 onwards
//                                0000000530.live.vseg   live: segment 530, as a kill left it
//                                0000000531.live.vseg   live: made ready, still empty
//
// A process's records are cut into numbered segments. One counter numbers all records, and
// segments cover disjoint, rising ranges of it. Unused numbers mean nothing. The same
// segment may be found in two files; the copies are equal.
//
// While the process runs, its live files and its newest sealed files are in its spool (spool.h).
// Their blocks are copied from there to the sealed files above, and after a kill the live files
// are too. A name that ends in ".tmp" is that of a file that was never finished.
//
// A LIVE FILE holds one segment:
//
//   | FileHeader | LiveStatus | padding to 4 KiB | chunk | chunk | ...
//   chunk (4 KiB):  | commit word | record | record | ... | unwritten
//
// A chunk belongs to one thread. That thread stores a record and then, with one release store,
// the commit word, which holds the length and checksum of the chunk's records. Whatever lies
// beyond that length does not exist. Every chunk starts out with kEmptyChunk, so a page of
// zeros is damage rather than an unused chunk.
//
//   state     entered by    meaning
//   ready     supplier      space reserved, mapped, chunks stamped, renamed into place
//   current   any writer    it bumped the generation in the counter; writers take chunks
//   closed    supplier      the generation moved on and every claim from before has ended
//   sealed    sealer        its block is whole in a sealed file; the live file is then removed
//
// A SEALED FILE holds a run of segments:
//
//   | FileHeader | block | block | ...
//   block:  | BlockHeader | one zstd frame, with checksum | uint32 size of the whole block |
//
// Blocks are only ever appended. The trailing size lets a reader start from the end, where the
// last header has the totals and points at the latest facts. An empty block has no frame.
// The ending is first stored after the last segment, and until then a live file stays. So a
// recording that has neither was cut short.
//
// Unpacked, a frame is a set of columns:
//
//   varint column count; for each column: varint column number, varint byte length; the bytes
//
// Record by record, in order of number:
//   kShapeColumn     the record's kind as one byte; or 0 and the 8 bytes of its Shape, when
//                    that differs from the shape last seen for the kind
//   kSequenceColumn, kTimeColumn, kThreadColumn, kScopeColumn, kStepColumn
//                    zigzag varint of the change from the previous record
//   kStackColumn     varint
//   kTextColumn      the text
//   FieldColumn(kind, i)  zigzag varint of the change from that field of that kind, last time
// All "previous" values are zero at the start of a block.
//
// CHECKPOINTS. A sealed file that does not start at segment 0 opens with a checkpoint, so the
// oldest file can simply be deleted. A checkpoint is the earlier history thinned out: it holds
// the definitions in use, then the summaries, then in order of number just those records that
// bear on the state at its end, at each peak, and at the first and latest failures. Replaying
// it gives the exact state at those moments, and never more than the truth in between. Role
// tells the recorder what to keep without its knowing what a record means.
//
// COMPATIBILITY. A reader refuses a higher version or an unknown required feature. It skips
// unknown block types and record kinds, ignores extra fields, and reads absent fields as zero.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

namespace vramshim::format {

static_assert(std::endian::native == std::endian::little);

inline constexpr uint16_t kVersion = 1;
inline constexpr uint64_t kFileMagic = 0x0a1a0d4745535689;  // "\x89VSEG\r\x1a\n"
inline constexpr uint32_t kBlockMagic = 0x4b4c4256;         // "VBLK"
inline constexpr char kSealedSuffix[] = ".vseg";
inline constexpr char kLiveSuffix[] = ".live.vseg";
inline constexpr char kUnfinishedSuffix[] = ".tmp";

// ---- Records ------------------------------------------------------------------------------

// Names a definition: a string, stack frame, module or scope. Zero is "none". Ids rise, and a
// definition is committed before anything that refers to it. Equal things may get several ids.
using Id = uint32_t;

// The value of a field that could not be measured.
inline constexpr uint64_t kUnknown = UINT64_MAX;

// A device is a CUDA ordinal of the recorded process, or one of these.
inline constexpr uint8_t kHostDevice = 254;
inline constexpr uint8_t kNoDevice = 255;

// How long a record matters. Field 0 is the key and field 1 the amount, where a role has them.
// The amounts open in one space and device add up to a gauge, whose peak is kept.
enum class Role : uint8_t {
  kEvent,       // Only while its segment is kept.
  kDefine,      // Defines the Id in field 0.
  kOpen,        // Until its key is closed, or opened again.
  kRelease,     // Takes the key's amount off the gauge, and leaves it open.
  kClose,       // Ends the key.
  kOpenRange,   // Until all of [key, key + amount) is closed.
  kCloseRange,  // Ends that part of any open ranges.
  kLatest,      // Until another of the same kind, device and key.
  kFact,        // Like kLatest, and repeated in facts blocks.
  kFailure,     // The first and latest few of each space keep the state at their moment.
  kSummary,     // Made by a checkpoint, about what it left out.
};

// Keys are unique within a space.
enum class Space : uint8_t {
  kNone,
  kBlocks,    // A framework allocator's blocks: "allocated".
  kSegments,  // That allocator's segments: "reserved".
  kDriver,    // Memory obtained from the driver.
  kMappings,  // Virtual address ranges backed by such memory.
  kSamples,   // Polled figures.
};

inline constexpr size_t kMaxFields = 8;
inline constexpr size_t kMaxText = 3968;

// The one flag that all kinds share: the record stands for two events.
inline constexpr uint8_t kTwoEvents = 0x80;

struct Shape {
  uint8_t kind;            // Never zero.
  uint8_t role_and_space;  // Role in the low four bits.
  uint8_t device;
  uint8_t flags;
  uint8_t field_count;
  uint8_t reference_mask;  // Bit i: field i is the Id of a definition that this record needs.
  uint16_t text_size;

  constexpr Role role() const { return static_cast<Role>(role_and_space & 0xf); }
  constexpr Space space() const { return static_cast<Space>(role_and_space >> 4); }
  friend constexpr bool operator==(const Shape&, const Shape&) = default;
};

// Followed by field_count 64-bit fields, then the text, padded with zeros to 8 bytes.
struct RecordHeader {
  uint64_t sequence;
  uint64_t time_ns;  // CLOCK_MONOTONIC. Only `sequence` orders records.
  Id stack;          // The innermost frame.
  Id scope;          // The innermost named range on this thread.
  uint32_t step;     // Training steps completed so far.
  uint32_t thread;
  Shape shape;
};
static_assert(sizeof(Shape) == 8 && sizeof(RecordHeader) == 40);

constexpr size_t RecordSize(Shape shape) {
  return sizeof(RecordHeader) + size_t{shape.field_count} * 8 +
         (size_t{shape.text_size} + 7) / 8 * 8;
}

constexpr bool IsValid(Shape shape) {
  return shape.kind != 0 && shape.field_count <= kMaxFields && shape.text_size <= kMaxText;
}

// How many events a record adds to Totals::events.
constexpr uint32_t EventCount(Shape shape) {
  const Role role = shape.role();
  if (role == Role::kDefine || role == Role::kFact || role == Role::kSummary) return 0;
  return (shape.flags & kTwoEvents) != 0 ? 2 : 1;
}

// ---- Checksum -----------------------------------------------------------------------------

// Cheap enough for the writer's fast path. Any one flipped bit changes it.
inline constexpr uint64_t kChecksumSeed = 0x9e3779b97f4a7c15;
constexpr uint64_t AddToChecksum(uint64_t sum, uint64_t word) { return std::rotl(sum, 7) ^ word; }
constexpr uint32_t FoldChecksum(uint64_t sum) { return static_cast<uint32_t>(sum ^ (sum >> 32)); }

// ---- Files --------------------------------------------------------------------------------

enum class FileType : uint16_t { kLive = 1, kSealed = 2 };

inline constexpr uint32_t kKnownRequiredFeatures = 0;
// Optional feature: the rest of the recording is in a spool, so a kill leaves the latest moment
// out of this folder. A block may be half written, and the oldest file may have gone before any
// block says so. It is cleared once the folder has everything.
inline constexpr uint32_t kWrittenBehind = 1;

struct FileHeader {
  uint64_t magic;
  uint16_t version;
  FileType type;
  uint32_t required_features;
  uint32_t optional_features;
  uint32_t pid;
  uint64_t recording_id;  // The same in all files of one process, and in no others.
  uint64_t segment;       // The file's first segment.
  uint64_t chunk_count;   // Of a live file.
  // One instant on both clocks, when recording began.
  uint64_t start_unix_ns;
  uint64_t start_time_ns;
  // With the pid, these say whether the process still runs. Zero where unknown.
  uint64_t boot_id;        // A hash of /proc/sys/kernel/random/boot_id.
  uint64_t pid_namespace;  // The inode of /proc/self/ns/pid.
  uint64_t start_ticks;    // Field 22 of /proc/self/stat.
  uint64_t reserved[4];
  uint64_t checksum;  // Of the words before it.
};
static_assert(sizeof(FileHeader) == 128);

enum class EndKind : uint16_t { kNone, kExit, kExec };

// How the process says that it ends. A failed exec takes that back: the highest revision holds.
struct alignas(8) Ending {
  uint16_t revision;
  EndKind kind;
  int32_t exit_code;
};

// The words of a live file that change in place.
struct LiveStatus {
  uint64_t heartbeat_unix_ns;  // Renewed every second while the segment is current.
  uint64_t lost_events;        // Dropped after this segment filled up.
  Ending ending;
};
inline constexpr size_t kLiveStatusOffset = sizeof(FileHeader);

inline constexpr size_t kChunkSize = 4096;
inline constexpr size_t kChunkCapacity = kChunkSize - sizeof(uint64_t);
inline constexpr size_t kMaxSegmentSize = size_t{2} << 20;
static_assert(RecordSize({.field_count = kMaxFields, .text_size = kMaxText}) <= kChunkCapacity);

constexpr uint64_t CommitWord(uint32_t length, uint64_t sum) {
  return uint64_t{FoldChecksum(sum)} << 32 | length;
}
inline constexpr uint64_t kEmptyChunk = CommitWord(0, kChecksumSeed);

enum class BlockType : uint16_t {
  kSegment = 1,        // All records of `segment`.
  kFacts = 2,          // Every fact so far.
  kCheckpoint = 3,     // Part of the thinned history before `segment`.
  kCheckpointEnd = 4,  // Its last part.
  kNotice = 5,         // Empty: only its totals matter.
};

// On a checkpoint: the live state did not fit the budget, and some of it was left out.
inline constexpr uint16_t kIncomplete = 1;
// On any block: by then history had been trimmed early, because the disk was nearly full, or
// because the folder was overwritten or could not be written for long.
inline constexpr uint16_t kShortOfRoom = 2;
inline constexpr uint16_t kInterrupted = 4;

// The whole recording up to the end of a block, trimmed segments included.
struct Totals {
  uint64_t events;
  uint64_t lost_events;
  uint64_t failures;  // Role::kFailure records in Space::kBlocks.
  uint64_t last_time_ns;
  uint64_t heartbeat_unix_ns;
  uint64_t oldest_segment;  // Earlier ones were deleted on purpose.
  Ending ending;
};

struct BlockHeader {
  uint32_t magic;
  BlockType type;
  uint16_t flags;
  uint64_t segment;  // For other types than kSegment, the one that comes next.
  uint32_t frame_size;
  uint32_t unpacked_size;
  uint32_t record_count;
  uint32_t part;            // Of a checkpoint, from 0.
  uint64_t facts_distance;  // Back to the start of the file's latest facts block, or kUnknown.
  Totals totals;
  uint64_t checksum;  // Of the words before it.
};
static_assert(sizeof(BlockHeader) == 104);

// No valid frame is larger, packed or unpacked.
inline constexpr size_t kMaxFrameSize = 2 * kMaxSegmentSize;

constexpr size_t BlockSize(size_t frame_size) {
  return sizeof(BlockHeader) + frame_size + sizeof(uint32_t);
}

enum Column : uint32_t {
  kShapeColumn,
  kSequenceColumn,
  kTimeColumn,
  kThreadColumn,
  kScopeColumn,
  kStepColumn,
  kStackColumn,
  kTextColumn,
};
constexpr uint32_t FieldColumn(uint8_t kind, size_t field) { return (kind * kMaxFields) + field; }
inline constexpr uint32_t kColumnCount = FieldColumn(255, kMaxFields);

// For FileHeader and BlockHeader.
template <typename Header>
uint64_t HeaderChecksum(const Header& header) {
  struct Words {
    uint64_t at[sizeof(Header) / 8];
  };
  const auto words = std::bit_cast<Words>(header);
  uint64_t sum = kChecksumSeed;
  for (size_t i = 0; i + 1 < sizeof(Header) / 8; ++i) sum = AddToChecksum(sum, words.at[i]);
  return sum;
}

}  // namespace vramshim::format
