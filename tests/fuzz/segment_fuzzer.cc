// Mutated bytes would never get past a checksum. So the input is a plan for a recording: any
// headers, records and columns, stored with right checksums, and only then damaged.
#include <zstd.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <string>
#include <vector>

#include "recorder/block_packer.h"
#include "recorder/files.h"
#include "recorder/identity.h"
#include "recorder/record.h"
#include "tests/fuzz/reading.h"

namespace vramshim::fuzz {
namespace {

using Words = std::vector<uint64_t>;

class Plan {
 public:
  explicit Plan(std::string_view bytes) : bytes_(bytes) {}

  std::string_view Bytes(size_t count) {
    const std::string_view taken = bytes_.substr(0, count);
    bytes_.remove_prefix(taken.size());
    return taken;
  }
  uint8_t Byte() { return bytes_.empty() ? 0 : Bytes(1)[0]; }

  // Mostly small, so that ids and addresses meet.
  uint64_t Number() {
    const uint8_t first = Byte();
    if (first < 0xc0) return first % 16;
    if (first < 0xe0) return uint64_t{1} << (Byte() % 64);
    if (first < 0xf0) return ~uint64_t{first % 16U};
    uint64_t number = 0;
    for (const char byte : Bytes(8)) number = number << 8 | static_cast<uint8_t>(byte);
    return number;
  }
  uint32_t Number32() { return static_cast<uint32_t>(Number()); }

 private:
  std::string_view bytes_;
};

template <typename T>
void Append(std::string& file, const T& value) {
  file.append(reinterpret_cast<const char*>(&value), sizeof(value));
}

Words NextRecord(Plan& plan) {
  const format::Shape shape = {std::max<uint8_t>(plan.Byte() % 128, 1),
                               plan.Byte(),
                               static_cast<uint8_t>(plan.Number()),
                               plan.Byte(),
                               static_cast<uint8_t>(format::kMaxFields - (plan.Byte() % 9)),
                               0,
                               static_cast<uint16_t>(plan.Byte() % 16)};
  const format::RecordHeader header = {
      plan.Number(),   plan.Number(), plan.Number32(), plan.Number32(), plan.Number32(),
      plan.Number32(), shape};
  Words words(format::RecordSize(shape) / 8);
  std::memcpy(words.data(), &header, sizeof(header));
  uint64_t* field = words.data() + (sizeof(header) / 8);
  for (int left = shape.field_count; left > 0; --left) *field++ = plan.Number();
  std::ranges::copy(plan.Bytes(shape.text_size), reinterpret_cast<char*>(field));
  return words;
}

format::Ending NextEnding(Plan& plan) {
  return {plan.Byte(), static_cast<format::EndKind>(plan.Byte() % 4),
          static_cast<int32_t>(plan.Number())};
}

void AppendChunks(Plan& plan, std::string& file) {
  Append(file, format::LiveStatus{plan.Number(), plan.Number(), NextEnding(plan)});
  for (int chunks = 2; chunks > 0; --chunks) {
    file.resize((file.size() + format::kChunkSize - 1) / format::kChunkSize * format::kChunkSize);
    Words words;
    for (int records = plan.Byte() % 32; records > 0; --records) {
      std::ranges::copy(NextRecord(plan), std::back_inserter(words));
    }
    for (int stray = plan.Byte() / 224 * 6; stray > 0; --stray) words.push_back(plan.Number());
    uint64_t sum = format::kChecksumSeed;
    for (const uint64_t word : words) sum = format::AddToChecksum(sum, word);
    Append(file, format::CommitWord(words.size() * 8, sum));
    for (const uint64_t word : words) Append(file, word);
  }
  file.resize(3 * format::kChunkSize);
}

void AppendRecordsBlock(Plan& plan, const format::BlockHeader& header, std::string& file) {
  static recorder::BlockPacker packer;
  std::deque<Words> storage;
  std::vector<const format::RecordHeader*> records;
  for (int left = plan.Byte() % 32; left > 0; --left) {
    const Words& words = storage.emplace_back(NextRecord(plan));
    records.push_back(reinterpret_cast<const format::RecordHeader*>(words.data()));
  }
  if (!packer.Pack(records)) std::abort();
  file.append(reinterpret_cast<const char*>(packer.Finish(header)), packer.size());
}

void AppendColumnsBlock(Plan& plan, format::BlockHeader header, std::string& file) {
  const std::string_view columns = plan.Bytes(plan.Byte());
  char frame[ZSTD_COMPRESSBOUND(255)];
  const size_t size = ZSTD_compress(frame, sizeof(frame), columns.data(), columns.size(), 1);
  header.magic = format::kBlockMagic;
  header.frame_size = plan.Byte() < 224 ? size : plan.Number32();
  header.unpacked_size = plan.Byte() < 224 ? columns.size() : plan.Number32();
  header.record_count = plan.Number32();
  header.checksum = format::HeaderChecksum(header);
  Append(file, header);
  file.append(frame, size);
  Append(file, static_cast<uint32_t>(format::BlockSize(size)));
}

void AppendBlocks(Plan& plan, std::string& file) {
  for (int blocks = plan.Byte() % 6; blocks > 0; --blocks) {
    const format::BlockHeader header = {
        .type = static_cast<format::BlockType>(1 + (plan.Byte() % 6)),
        .flags = plan.Byte(),
        .segment = plan.Number(),
        .part = plan.Number32(),
        .facts_distance = plan.Number(),
        .totals = {plan.Number(), plan.Number(), plan.Number(), plan.Number(), plan.Number(),
                   plan.Number(), NextEnding(plan)}};
    (plan.Byte() % 3 != 2 ? AppendRecordsBlock(plan, header, file)
                          : AppendColumnsBlock(plan, header, file));
  }
}

void AddPlannedFile(Plan& plan) {
  const bool live = plan.Byte() % 3 == 2;
  const uint64_t segment = plan.Number();
  const format::FileHeader process = {.magic = format::kFileMagic,
                                      .version = format::kVersion,
                                      .optional_features = plan.Number32(),
                                      .chunk_count = 2 + plan.Number(),
                                      .start_unix_ns = plan.Number(),
                                      .start_time_ns = plan.Number()};
  std::string file;
  Append(file, recorder::HeaderForFile(
                   process, live ? format::FileType::kLive : format::FileType::kSealed, segment));
  (live ? AppendChunks : AppendBlocks)(plan, file);

  const uint8_t harm = plan.Byte();
  const size_t at = ((size_t{plan.Byte()} << 8) + plan.Byte()) % file.size();
  if (harm >= 224) {
    file.resize(at);
  } else if (harm >= 192) {
    file[at] = static_cast<char>(plan.Byte());
  }
  const char* const suffix = live ? format::kLiveSuffix : format::kSealedSuffix;
  AddFile(recorder::SegmentPath({}, segment, suffix).view().substr(1), file);
}

}  // namespace
}  // namespace vramshim::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  vramshim::fuzz::Plan plan({reinterpret_cast<const char*>(data), size});
  for (int files = 1 + (plan.Byte() % 3); files > 0; --files) vramshim::fuzz::AddPlannedFile(plan);
  vramshim::fuzz::ReadFiles();
  return 0;
}
