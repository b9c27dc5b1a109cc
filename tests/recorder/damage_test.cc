// Whatever happens to the files, the reader keeps what is intact and names what is not.
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <csignal>
#include <cstring>
#include <fstream>
#include <random>

#include "recorder/made_up.h"
#include "recorder/ring.h"
#include "tests/recorder/recording_fixture.h"

namespace vramshim {
namespace {

namespace fs = std::filesystem;
using Catch::Matchers::ContainsSubstring;

// With the least budget, a segment holds at most this many records.
constexpr uint64_t kSegmentRecords = (64 << 10) / 48;

std::string Load(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

void Save(const fs::path& path, const std::string& bytes) {
  std::ofstream(path, std::ios::binary) << bytes;
}

struct Recorded : RecordingFixture {
  void Make(uint64_t operations, bool killed) {
    options.max_size = 2 << 20;
    // Only a segment that is full is then sealed, so it is known which are live.
    before_start = [] { recorder::made_up_unix_ns = recorder::UnixTimeNs(); };
    Record([&] {
      PerformUpTo(killed ? operations - 500 : operations);
      if (killed) {
        recorder::Flush();
        const recorder::Ring& ring = *recorder::the_ring;
        while (ring.removed != ring.Current() || ring.ready != ring.Current() + 3) usleep(1000);
        PerformUpTo(operations);
        raise(SIGKILL);
      }
    });
    whole = workload::Check(root).events_read;
  }

  // Nothing false is ever read, and whatever is missing is owned up to.
  workload::Findings CheckHonest() const {
    workload::Findings findings = workload::Check(root);
    REQUIRE(findings.fault == kNoFault);
    if (findings.events_read != whole) {
      REQUIRE_FALSE(findings.damage.empty());
      REQUIRE(findings.lossy);
    }
    return findings;
  }

  uint64_t whole = 0;
};

TEST_CASE_METHOD(Recorded, "a sealed file cut at any offset keeps its whole blocks") {
  const bool tiny = GENERATE(true, false);
  Make(tiny ? 10 : 5000, false);
  const fs::path path = Files().at(0);
  const std::string bytes = Load(path);
  uint64_t kept = whole;
  for (size_t size = bytes.size() - 1; size >= sizeof(format::FileHeader);
       size -= std::min<size_t>(size, tiny ? 1 : 401)) {
    CAPTURE(size);
    fs::resize_file(path, size);
    const workload::Findings findings = CheckHonest();
    REQUIRE_FALSE(findings.damage.empty());
    REQUIRE(findings.info.ending != Ending::kKilled);
    REQUIRE(findings.events_read <= std::exchange(kept, findings.events_read));
    if (!tiny) REQUIRE(kept + kSegmentRecords >= whole * size / bytes.size());
  }
  for (size_t size = sizeof(format::FileHeader); size-- > 0;) {
    fs::resize_file(path, size);
    CHECK_THAT(workload::Check(root).fault,
               ContainsSubstring(size == 0 ? "is empty" : "is damaged"));
  }
}

TEST_CASE_METHOD(Recorded, "a flipped bit costs one block or chunk at most") {
  Make(5000, GENERATE(true, false));
  std::mt19937 random(1);
  for (const fs::path& path : Files()) {
    const std::string bytes = Load(path);
    for (size_t flip = random() % 4; flip < 320; flip += 4) {
      // Headers are small, so they get flips of their own.
      const size_t at = flip < 232 && flip < bytes.size() ? flip : random() % bytes.size();
      const bool is_version = at - offsetof(format::FileHeader, version) < 2;
      const bool is_status = path.stem().has_extension() &&
                             at - format::kLiveStatusOffset < sizeof(format::LiveStatus);
      if (is_version || is_status) continue;
      std::string flipped = bytes;
      flipped[at] = static_cast<char>(flipped[at] ^ (1 << (random() % 8)));
      Save(path, flipped);
      CAPTURE(path, at);
      REQUIRE(CheckHonest().events_read + kSegmentRecords >= whole);
    }
    Save(path, bytes);
  }
}

TEST_CASE_METHOD(Recorded, "zeroed pages and cut live files are named") {
  Make(5000, true);
  int losses = 0;
  for (const fs::path& path : Files()) {
    const std::string bytes = Load(path);
    for (size_t page = 0; page < bytes.size(); page += 4096) {
      CAPTURE(path, page);
      std::string zeroed = bytes;
      std::fill_n(zeroed.begin() + static_cast<ptrdiff_t>(page),
                  std::min<size_t>(4096, bytes.size() - page), 0);
      Save(path, zeroed);
      const workload::Findings findings = CheckHonest();
      REQUIRE_FALSE(findings.damage.empty());
      REQUIRE(findings.events_read + (2 * kSegmentRecords) >= whole);
      losses += findings.events_read < whole ? 1 : 0;
      Save(path, bytes.substr(0, page + 1000));
      CheckHonest();
    }
    Save(path, bytes);
  }
  CHECK(losses > 10);
}

TEST_CASE_METHOD(Recorded, "a missing file is named, and later stacks survive it") {
  Make(50'000, true);
  const std::vector<fs::path> files = Files();
  REQUIRE(files.size() >= 6);
  // The last two are spares, which held nothing.
  for (size_t index = 0; index + 2 < files.size(); ++index) {
    CAPTURE(files[index]);
    fs::rename(files[index], scratch / "aside");
    const Contents contents(root);
    REQUIRE(contents.damage.size() == 1);
    CHECK_THAT(contents.damage[0].description, ContainsSubstring("missing"));
    CHECK(contents.symbols.frame(contents.OfKind(format::Kind::kBlockAlloc).back().stack).line !=
          0);
    const workload::Findings findings = workload::Check(root);
    CHECK(findings.fault == kNoFault);
    // The next file's checkpoint stands in for the first, so then only detail is lost.
    CHECK(findings.lossy == (index != 0));
    fs::rename(scratch / "aside", files[index]);
  }
}

TEST_CASE_METHOD(Recorded, "a length in a file decides no allocation") {
  Make(10, false);
  const fs::path path = Files().at(0);
  std::string bytes = Load(path);
  format::BlockHeader block;
  std::memcpy(&block, &bytes[sizeof(format::FileHeader)], sizeof(block));
  block.*GENERATE(&format::BlockHeader::frame_size, &format::BlockHeader::unpacked_size,
                  &format::BlockHeader::record_count) = UINT32_MAX;
  block.checksum = format::HeaderChecksum(block);
  std::memcpy(&bytes[sizeof(format::FileHeader)], &block, sizeof(block));
  Save(path, bytes);
  // The sanitizer's limit on allocations is far below that length.
  CHECK_FALSE(CheckHonest().damage.empty());
}

TEST_CASE_METHOD(Recorded, "kinds and fields from a later release are skipped") {
  Record([&] {
    const uint64_t fields[8] = {64, 512, 500, 0, 0, 6, 7, 8};
    format::Shape shape = recorder::internal::ShapeOf<format::BlockAlloc>({}, 0);
    shape.field_count = 8;
    recorder::internal::WriteSlowly({}, shape, fields, nullptr);
    recorder::internal::WriteSlowly({}, {.kind = 190, .field_count = 2, .text_size = 3}, fields,
                                    "new");
    recorder::Write({}, format::BlockFree{64});
  });
  const Contents contents(root);
  CHECK(contents.damage.empty());
  REQUIRE(contents.events.size() == 2);
  CHECK(contents.events[0].As<format::BlockAlloc>().requested == 500);
  CHECK(contents.events[1].kind == format::Kind::kBlockFree);
}

}  // namespace
}  // namespace vramshim
