#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <vector>

#include "reader/input/source.h"
#include "reader/input/vseg/live_file.h"
#include "recorder/files.h"
#include "recorder/format.h"
#include "recorder/headers.h"

namespace vramshim::vseg {

// One process's files, and how to tell them from others in the same folder.
struct Location {
  std::vector<std::filesystem::path> folders;  // Its own, and perhaps its spool.
  format::FileHeader process = {};
  bool header_is_damaged = false;  // In all files, so `process` cannot be trusted.
};

// A process's files as they stood at one moment. It stays readable when they are removed.
struct Snapshot {
  struct Sealed {
    std::string path;
    uint64_t segment = 0;
    uint64_t size = 0;
    std::unique_ptr<recorder::File> file;
    std::optional<recorder::BlockAt> last_block;
  };
  struct Live {
    std::string path;
    uint64_t segment = 0;
    LiveFile contents;
  };

  // While the process runs, this is a prefix of its history in which no event lacks its causes.
  explicit Snapshot(const Location& location);

  format::FileHeader process;
  bool header_is_damaged;
  std::vector<Sealed> sealed;  // By first segment.
  std::vector<Live> live;      // By segment, without those that are also sealed.
  bool had_live_files = false;
  bool running = false;
  format::Totals totals = {};
  uint64_t sealed_segments = 0;  // The first that is not.
  uint16_t block_flags = 0;      // Of the files' last blocks.
  uint64_t file_count = 0;
  uint64_t file_bytes = 0;
  std::vector<Damage> damage;  // To the files' headers.
};

// The segment in the name of one of our files.
std::optional<uint64_t> SegmentInName(const std::filesystem::path& path);

}  // namespace vramshim::vseg
